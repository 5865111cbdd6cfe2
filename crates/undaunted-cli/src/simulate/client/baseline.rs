//! Models of other retry schemes. They share no code with the engine, so tuning it cannot move them.
//!
//! Each is given the scenario's fallbacks, and moves to the next when it has given up on a target.

use std::task::Waker;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::breaker::Breaker;
use super::interface::{Client, Event, Next};
use crate::simulate::workload::Request;

/// The OpenAI SDK's, which every baseline is taken to send through. It limits each read, so content renews it.
const TIMEOUT: Duration = Duration::from_secs(600);
const SDK_ATTEMPTS: u32 = 3;
const SDK_LONGEST_HINT: f64 = 120.0;
const LANGCHAIN_ATTEMPTS: u32 = 3;
const PATIENCE: f64 = 120.0;

#[derive(Clone, Copy)]
pub(in crate::simulate) struct Rules {
    /// Seconds until the next attempt, or `None` to give up on the target.
    delay: fn(&mut Trouble) -> Option<f64>,
    has_breaker: bool,
}

pub(super) const NO_RETRY: Rules = Rules { delay: |_| None, has_breaker: false };
pub(super) const OPENAI_SDK: Rules = Rules { delay: openai_sdk, has_breaker: false };
pub(super) const LANGCHAIN: Rules = Rules { delay: langchain, has_breaker: false };
pub(super) const BREAKER: Rules = Rules { delay: openai_sdk, has_breaker: true };
pub(super) const PATIENT: Rules = Rules { delay: patient, has_breaker: false };

/// What a call has met at its current target.
struct Trouble {
    /// Retries so far by the innermost loop.
    retries: u32,
    /// Retries so far by LangChain, each of which starts the SDK's loop afresh.
    rounds: u32,
    elapsed: f64,
    hint: Option<f64>,
    rng: Rng,
}

impl Trouble {
    fn new(rng: Rng) -> Self {
        Self { retries: 0, rounds: 0, elapsed: 0.0, hint: None, rng }
    }

    /// Counts a retry, and returns the uncapped factor of its wait.
    fn double(&mut self) -> f64 {
        self.retries += 1;
        f64::from(self.retries - 1).exp2()
    }
}

fn openai_sdk(trouble: &mut Trouble) -> Option<f64> {
    let backoff = (0.5 * trouble.double()).min(8.0) * (1.0 - 0.25 * trouble.rng.f64());
    let delay = trouble.hint.filter(|hint| *hint > 0.0).unwrap_or(backoff);
    (trouble.retries < SDK_ATTEMPTS && delay <= SDK_LONGEST_HINT).then_some(delay)
}

fn langchain(trouble: &mut Trouble) -> Option<f64> {
    openai_sdk(trouble).or_else(|| {
        let delay = f64::from(trouble.rounds).exp2() * (0.75 + 0.5 * trouble.rng.f64());
        (trouble.retries, trouble.rounds) = (0, trouble.rounds + 1);
        (trouble.rounds < LANGCHAIN_ATTEMPTS).then_some(delay)
    })
}

fn patient(trouble: &mut Trouble) -> Option<f64> {
    let delay = (trouble.double().min(60.0) * trouble.rng.f64()).max(trouble.hint.unwrap_or_default());
    (trouble.elapsed + delay <= PATIENCE).then_some(delay)
}

pub(in crate::simulate) struct Baseline {
    rules: Rules,
    /// One for each target. Unless the rules have a breaker, they hear of nothing and stay closed.
    breakers: Vec<Breaker>,
}

pub(in crate::simulate) struct Call {
    target: usize,
    reached_target: Instant,
    phase: Phase,
    trouble: Trouble,
}

#[derive(Clone, Copy)]
enum Phase {
    Resting { until: Instant },
    Running { sent: Instant, expires: Instant },
    Answered,
}

impl Call {
    fn new(target: usize, now: Instant, rng: Rng) -> Self {
        Self { target, reached_target: now, phase: Phase::Resting { until: now }, trouble: Trouble::new(rng) }
    }

    fn fall_back(&mut self, now: Instant) {
        *self = Self::new(self.target + 1, now, self.trouble.rng.fork());
    }
}

impl Baseline {
    pub(in crate::simulate) fn new(rules: Rules, targets: usize) -> Self {
        Self { rules, breakers: vec![Breaker::default(); targets] }
    }

    fn tell_breaker(&mut self, call: &Call, now: Instant, success: bool) {
        if let (Phase::Running { sent, .. }, true) = (call.phase, self.rules.has_breaker) {
            self.breakers[call.target].record(sent, now, success);
        }
    }

    fn on_failure(&mut self, call: &mut Call, now: Instant, hint: Option<Duration>) {
        self.tell_breaker(call, now, false);
        call.trouble.hint = hint.map(|hint| hint.as_secs_f64());
        call.trouble.elapsed = (now - call.reached_target).as_secs_f64();
        match (self.rules.delay)(&mut call.trouble) {
            Some(delay) => call.phase = Phase::Resting { until: now + Duration::from_secs_f64(delay) },
            None => call.fall_back(now),
        }
    }
}

/// A baseline runs one attempt at a time, so they can all have one name.
const ATTEMPT: u32 = 1;

impl Client for Baseline {
    type Call = Call;

    fn begin(&mut self, now: Instant, _: Request, seed: u64) -> Call {
        Call::new(0, now, Rng::with_seed(seed))
    }

    fn poll(&mut self, call: &mut Call, now: Instant, _: &Waker) -> Next {
        match call.phase {
            Phase::Answered => Next::Succeed,
            Phase::Resting { until } | Phase::Running { expires: until, .. } if until > now => Next::Wait(Some(until)),
            Phase::Running { .. } => {
                self.on_failure(call, now, None);
                Next::Abandon(ATTEMPT)
            }
            Phase::Resting { .. } => {
                while let Some(breaker) = self.breakers.get_mut(call.target) {
                    if breaker.admits(now) {
                        call.phase = Phase::Running { sent: now, expires: now + TIMEOUT };
                        return Next::Send { attempt: ATTEMPT, target: call.target };
                    }
                    call.fall_back(now);
                }
                Next::Fail
            }
        }
    }

    fn handle(&mut self, call: &mut Call, now: Instant, _: u32, event: Event) {
        match (event, &mut call.phase) {
            (Event::Content, Phase::Running { expires, .. }) => *expires = now + TIMEOUT,
            (Event::Headers(_) | Event::Content, _) => {}
            (Event::Answer, _) => {
                self.tell_breaker(call, now, true);
                call.phase = Phase::Answered;
            }
            (Event::Refusal(failure), _) => self.on_failure(call, now, failure.wait_hint),
        }
    }
}
