//! The event loop: a clock that jumps to whatever is due next.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::Scenario;
use super::client::{Client, Next};
use super::provider::{Provider, Reply};
use super::score::Tally;
use super::timers::Timers;
use super::workload::Script;

/// A run that is still going after this long has not finished.
const HORIZON: Duration = Duration::from_secs(365 * 24 * 60 * 60);
const MOST_ATTEMPTS: u32 = 100_000;

#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[error("a call was still retrying after {MOST_ATTEMPTS} attempts")]
#[diagnostic(help("lower max_retries or max_wait, or end the fault with --fault-length"))]
pub(crate) struct Endless;

pub(super) struct World<'a, C: Client> {
    scenario: &'a Scenario,
    client: C,
    provider: Provider,
    agents: Vec<Agent<C::Call>>,
    /// The instant that stands for time zero.
    origin: Instant,
    time: Duration,
    /// An entry that is no longer its agent's `due` time is passed over.
    timers: Timers,
    woken: Receiver<usize>,
    jitter: Rng,
    tally: Tally,
}

struct Agent<S> {
    script: Script,
    waker: Waker,
    due: Option<Duration>,
    call: Option<Call<S>>,
}

struct Call<S> {
    state: S,
    began: Duration,
    latency: Duration,
    attempts: u32,
    /// The attempt under way: when it was sent, and how it will end.
    running: Option<(Duration, Reply)>,
}

/// Waking an agent puts its number in line to be polled.
struct Bell(usize, Sender<usize>);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        // Calls dropped with the world still wake each other, when nobody is listening.
        let _ = self.1.send(self.0);
    }
}

impl<'a, C: Client> World<'a, C> {
    pub(super) fn new(scenario: &'a Scenario, client: C, seed: u64) -> Self {
        let (bells, woken) = channel();
        let agent = |(id, script): (usize, Script)| {
            let waker = Arc::new(Bell(id, bells.clone())).into();
            Agent { due: Some(script.start), script, waker, call: None }
        };
        // In order of their start, so that those running at one time lie together in memory.
        let mut scripts: Vec<_> = scenario.workload.scripts(seed).collect();
        scripts.sort_by_key(|script| script.start);
        let agents: Vec<_> = scripts.into_iter().enumerate().map(agent).collect();
        let mut timers = Timers::default();
        agents.iter().enumerate().for_each(|(id, agent)| timers.push(agent.script.start, id));
        let mut jitter = Rng::with_seed(!seed);
        let provider = Provider::new(scenario.fault, jitter.fork());
        let (origin, time, tally) = (Instant::now(), Duration::ZERO, Tally::default());
        Self { scenario, client, provider, agents, origin, time, timers, woken, jitter, tally }
    }

    pub(super) fn play(mut self) -> Result<Tally, Endless> {
        while let Some((time, id)) = self.timers.pop(|time, id| self.agents[id].due == Some(time)) {
            self.agents[id].due = None;
            self.time = time;
            self.end_attempt(id);
            self.advance(id)?;
            while let Ok(id) = self.woken.try_recv() {
                if self.agents[id].call.as_ref().is_some_and(|call| call.running.is_none()) {
                    self.advance(id)?;
                }
            }
        }
        Ok(self.tally)
    }

    fn end_attempt(&mut self, id: usize) {
        let Some(call) = &mut self.agents[id].call else { return };
        let Some((sent, reply)) = call.running.take() else { return };
        if !matches!(reply, Reply::Success) {
            self.tally.failed_requests += 1;
        } else if let Some(end) = self.scenario.fault.end().filter(|end| (call.began..=sent).contains(end)) {
            self.tally.on_resume(sent - end);
        }
        self.client.handle(&mut call.state, self.origin + self.time, reply);
    }

    /// Takes an agent as far as it can go at this moment.
    fn advance(&mut self, id: usize) -> Result<(), Endless> {
        let (time, now) = (self.time, self.origin + self.time);
        let agent = &mut self.agents[id];
        let due = loop {
            let Some(call) = &mut agent.call else {
                let Some(latency) = self.scenario.workload.next_call(&mut agent.script) else {
                    self.tally.on_finish(agent.script.start, time);
                    break None;
                };
                let state = self.client.begin(now, self.jitter.u64(..));
                agent.call = Some(Call { state, began: time, latency, attempts: 0, running: None });
                continue;
            };
            match self.client.poll(&mut call.state, now, &agent.waker) {
                Next::Send { .. } if call.attempts == MOST_ATTEMPTS => return Err(Endless),
                Next::Send { target, timeout } => {
                    let healthy = Some((Reply::Success, call.latency));
                    let answer = if target == 0 { self.provider.answer(time, call.latency) } else { healthy };
                    let timeout = timeout.unwrap_or(HORIZON).min(HORIZON);
                    let (reply, took) =
                        answer.filter(|(_, took)| *took <= timeout).unwrap_or((Reply::Timeout, timeout));
                    self.tally.on_request(time, target);
                    call.attempts += 1;
                    call.running = Some((time, reply));
                    break Some(time + took);
                }
                Next::Wait(until) => break until.map(|until| until.max(now) - self.origin),
                Next::Succeed => agent.call = None,
                Next::Fail => {
                    agent.call = None;
                    break None;
                }
            }
        };
        let due = due.filter(|due| *due < HORIZON);
        if std::mem::replace(&mut agent.due, due) != due
            && let Some(due) = due
        {
            self.timers.push(due, id);
        }
        Ok(())
    }
}
