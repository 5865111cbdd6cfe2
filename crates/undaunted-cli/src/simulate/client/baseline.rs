//! Models of other retry schemes. They share no code with the engine, so tuning it cannot move them.
//!
//! Each is given the scenario's fallbacks, and moves to the next when it has given up on a target.

use std::task::Waker;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::breaker::Breaker;
use super::{Client, Next, Reply};

/// The OpenAI SDK's, which every baseline is taken to send through.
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
    /// `None` once it has succeeded.
    next_attempt: Option<Instant>,
    trouble: Trouble,
}

impl Call {
    fn fall_back(&mut self, now: Instant) {
        let trouble = Trouble::new(self.trouble.rng.fork());
        *self = Self { target: self.target + 1, reached_target: now, next_attempt: Some(now), trouble };
    }
}

impl Baseline {
    pub(in crate::simulate) fn new(rules: Rules, targets: usize) -> Self {
        Self { rules, breakers: vec![Breaker::default(); targets] }
    }
}

impl Client for Baseline {
    type Call = Call;

    fn begin(&mut self, now: Instant, seed: u64) -> Call {
        Call { target: 0, reached_target: now, next_attempt: Some(now), trouble: Trouble::new(Rng::with_seed(seed)) }
    }

    fn poll(&mut self, call: &mut Call, now: Instant, _: &Waker) -> Next {
        let Some(next_attempt) = call.next_attempt else { return Next::Succeed };
        if next_attempt > now {
            return Next::Wait(Some(next_attempt));
        }
        while let Some(breaker) = self.breakers.get_mut(call.target) {
            if breaker.admits(now) {
                call.next_attempt = Some(now);
                return Next::Send { target: call.target, timeout: Some(TIMEOUT) };
            }
            call.fall_back(now);
        }
        Next::Fail
    }

    fn handle(&mut self, call: &mut Call, now: Instant, reply: Reply) {
        if let Some(sent) = call.next_attempt.take().filter(|_| self.rules.has_breaker) {
            self.breakers[call.target].record(sent, now, matches!(reply, Reply::Success));
        }
        call.trouble.hint = match reply {
            Reply::Success => return,
            Reply::Refusal(failure) => failure.wait_hint.map(|hint| hint.as_secs_f64()),
            Reply::Timeout => None,
        };
        call.trouble.elapsed = (now - call.reached_target).as_secs_f64();
        match (self.rules.delay)(&mut call.trouble) {
            Some(delay) => call.next_attempt = Some(now + Duration::from_secs_f64(delay)),
            None => call.fall_back(now),
        }
    }
}
