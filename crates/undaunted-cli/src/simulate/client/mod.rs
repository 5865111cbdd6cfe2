//! What stands between an agent and its provider: Undaunted, or something that people use instead.

mod baseline;
mod breaker;

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use serde::Serialize;
use undaunted::recovery::{Recovery, Step};
use undaunted::{Outcome, Plan, Policy};

use super::provider::Reply;
pub(super) use baseline::Baseline;
use baseline::Rules;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Strategy {
    /// One attempt
    NoRetry,
    /// The OpenAI SDK's default: three attempts
    OpenaiSdk,
    /// LangChain's retry middleware over the SDK: nine attempts
    Langchain,
    /// Three attempts behind a breaker that fails fast
    Breaker,
    /// Exponential backoff for two minutes
    Patient,
    /// The configured policy
    Undaunted,
}

impl Strategy {
    pub(super) fn baseline(self) -> Option<Rules> {
        match self {
            Self::NoRetry => Some(baseline::NO_RETRY),
            Self::OpenaiSdk => Some(baseline::OPENAI_SDK),
            Self::Langchain => Some(baseline::LANGCHAIN),
            Self::Breaker => Some(baseline::BREAKER),
            Self::Patient => Some(baseline::PATIENT),
            Self::Undaunted => None,
        }
    }
}

/// One client serves every agent of a scenario, as a shared proxy would.
pub(super) trait Client {
    type Call;

    fn begin(&mut self, now: Instant, seed: u64) -> Self::Call;

    fn poll(&mut self, call: &mut Self::Call, now: Instant, waker: &Waker) -> Next;

    /// The attempt that [`Next::Send`] asked for has ended.
    fn handle(&mut self, call: &mut Self::Call, now: Instant, reply: Reply);
}

pub(super) enum Next {
    Send {
        target: usize,
        timeout: Option<Duration>,
    },
    /// Until this time, or until woken.
    Wait(Option<Instant>),
    Succeed,
    Fail,
}

pub(super) struct Undaunted(Arc<Plan>);

impl Undaunted {
    pub(super) fn new(policy: &Policy, targets: usize) -> Self {
        Self(Arc::new(Plan::over("call", policy.clone(), (0..targets).map(|index| format!("target {index}")))))
    }
}

impl Client for Undaunted {
    type Call = Recovery;

    fn begin(&mut self, now: Instant, seed: u64) -> Recovery {
        Recovery::new(self.0.clone(), now).seeded(seed)
    }

    fn poll(&mut self, call: &mut Recovery, now: Instant, waker: &Waker) -> Next {
        loop {
            return match call.poll(now, waker) {
                Step::Attempt(attempt) => Next::Send { target: attempt.target_index(), timeout: attempt.timeout() },
                Step::Retrying(_) => continue,
                Step::Wait { until } => Next::Wait(until),
                Step::Finish(Outcome::Success) => Next::Succeed,
                Step::Finish(_) => Next::Fail,
                step => unreachable!("a safe call with no hooks was given {step:?}"),
            };
        }
    }

    fn handle(&mut self, call: &mut Recovery, now: Instant, reply: Reply) {
        match reply {
            Reply::Success => call.handle_success(now),
            Reply::Refusal(failure) => call.handle_failure(now, failure),
            Reply::Timeout => call.handle_timeout(now),
        }
    }
}
