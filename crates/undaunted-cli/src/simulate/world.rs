//! The event loop: a clock that jumps to whatever is due next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::attempt::Attempt;
use super::client::{Client, Event, Next};
use super::provider::{Fate, Provider};
use super::scenario::Scenario;
use super::score::Tally;
use super::workload::{Request, Script};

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
    /// Times in nanoseconds, and whose they are. One that is no longer its agent's `due` time is passed over.
    timers: BinaryHeap<Reverse<(u64, usize)>>,
    woken: Receiver<usize>,
    jitter: Rng,
    tally: Tally,
}

struct Agent<S> {
    script: Script,
    waker: Waker,
    due: Option<Duration>,
    call: Option<Call<S>>,
    running: Vec<Attempt>,
}

struct Call<S> {
    state: S,
    request: Request,
    began: Duration,
    attempts: u32,
    /// The attempt that first gave content.
    winner: Option<u32>,
}

/// Waking an agent puts its number in line to be polled.
struct AgentWaker(usize, Sender<usize>);

impl Wake for AgentWaker {
    fn wake(self: Arc<Self>) {
        // Calls dropped with the world still wake each other, when nobody is listening.
        let _ = self.1.send(self.0);
    }
}

impl<'a, C: Client> World<'a, C> {
    pub(super) fn new(scenario: &'a Scenario, client: C, seed: u64) -> Self {
        let (wake, woken) = channel();
        let agent = |(id, script): (usize, Script)| {
            let waker = Arc::new(AgentWaker(id, wake.clone())).into();
            Agent { due: Some(script.start), script, waker, call: None, running: Vec::new() }
        };
        // In order of their start, so that those running at one time lie together in memory.
        let mut scripts: Vec<_> = scenario.workload.scripts(seed).collect();
        scripts.sort_by_key(|script| script.start);
        let agents: Vec<_> = scripts.into_iter().enumerate().map(agent).collect();
        let timers = agents.iter().zip(0..).map(|(agent, id)| timer(agent.script.start, id)).collect();
        let mut jitter = Rng::with_seed(!seed);
        let provider = Provider::new(scenario.fault, jitter.fork());
        let (origin, time, tally) = (Instant::now(), Duration::ZERO, Tally::default());
        Self { scenario, client, provider, agents, origin, time, timers, woken, jitter, tally }
    }

    pub(super) fn play(mut self) -> Result<Tally, Endless> {
        while let Some(Reverse((nanos, id))) = self.timers.pop() {
            let Some(time) = self.agents[id].due.take_if(|due| *due == Duration::from_nanos(nanos)) else { continue };
            self.time = time;
            self.deliver(id);
            self.advance(id)?;
            while let Ok(id) = self.woken.try_recv() {
                if self.agents[id].call.is_some() {
                    self.advance(id)?;
                }
            }
        }
        self.tally.limit_used = self.provider.limit_used();
        Ok(self.tally)
    }

    /// Tells an agent's client of one event, if any is due.
    fn deliver(&mut self, id: usize) {
        let Agent { call: Some(call), running, .. } = &mut self.agents[id] else { return };
        let Some(attempt) = running.iter_mut().find(|attempt| attempt.due() == Some(self.time)) else { return };
        let (number, event) = (attempt.number, attempt.next_event());
        let has_ended = matches!(event, Event::Answer | Event::Refusal(_));
        if matches!(event, Event::Content | Event::Answer) {
            call.winner.get_or_insert(number);
        }
        if let Event::Answer = event {
            self.tally.on_answer(attempt.target, call.request.size.map(|size| size.rank), attempt.sent - call.began);
            if let Some(end) = self.scenario.fault.end().filter(|end| (call.began..=attempt.sent).contains(end)) {
                self.tally.on_resume(attempt.sent - end);
            }
        }
        self.client.handle(&mut call.state, self.origin + self.time, number, event);
        if has_ended {
            self.close(id, |attempt| attempt.number == number);
        }
    }

    /// Ends these attempts of an agent. One that was being answered, and only lost a race, has not failed.
    fn close(&mut self, id: usize, which: impl Fn(&Attempt) -> bool) {
        let Agent { call: Some(call), running, .. } = &mut self.agents[id] else { return };
        for attempt in running.extract_if(.., |attempt| which(attempt)) {
            let was_accepted = matches!(attempt.fate, Fate::Answer(_));
            if was_accepted && attempt.target == 0 {
                self.provider.on_done();
            }
            self.tally.failed_requests += u64::from(!was_accepted || call.winner.is_none());
        }
    }

    /// Takes an agent as far as it can go at this moment.
    fn advance(&mut self, id: usize) -> Result<(), Endless> {
        let (time, now) = (self.time, self.origin + self.time);
        let until = loop {
            let agent = &mut self.agents[id];
            let Some(call) = &mut agent.call else {
                let Some(request) = self.scenario.workload.next_call(&mut agent.script) else {
                    self.tally.on_finish(agent.script.start, time);
                    break None;
                };
                let state = self.client.begin(now, request, self.jitter.u64(..));
                agent.call = Some(Call { state, request, began: time, attempts: 0, winner: None });
                continue;
            };
            match self.client.poll(&mut call.state, now, &agent.waker) {
                Next::Send { .. } if call.attempts == MOST_ATTEMPTS => return Err(Endless),
                Next::Send { attempt, target } => {
                    let (fate, headers) = match target {
                        0 => (self.provider.receive(time, call.request), self.provider.headers()),
                        _ => (Fate::Answer(call.request.latency), None),
                    };
                    agent
                        .running
                        .push(Attempt::new(attempt, target, time, fate, call.request.stream).with_headers(headers));
                    call.attempts += 1;
                    self.tally.on_request(time, target);
                }
                Next::Abandon(number) => self.close(id, |attempt| attempt.number == number),
                Next::Wait(until) => break until.map(|until| until.max(now) - self.origin),
                last @ (Next::Succeed | Next::Fail) => {
                    self.close(id, |_| true);
                    self.agents[id].call = None;
                    if let Next::Fail = last {
                        break None;
                    }
                }
            }
        };
        let agent = &mut self.agents[id];
        let due = agent.running.iter().filter_map(Attempt::due).chain(until).min().filter(|due| *due < HORIZON);
        if std::mem::replace(&mut agent.due, due) != due {
            self.timers.extend(due.map(|due| timer(due, id)));
        }
        Ok(())
    }
}

fn timer(time: Duration, agent: usize) -> Reverse<(u64, usize)> {
    Reverse((time.as_nanos() as u64, agent))
}
