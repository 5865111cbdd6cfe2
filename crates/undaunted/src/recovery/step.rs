//! What the state machine asks of its driver.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::plan::{Plan, Target};
use super::report::Outcome;
use crate::failure::Failure;
use crate::policy::Span;
use crate::text::printable;

/// The next thing for a driver to do.
///
/// The steps that not every call needs come only to a driver that has asked for them.
#[derive(Debug)]
#[non_exhaustive]
pub enum Step {
    /// Make this attempt, beside any that is running, and report its end with
    /// [`handle_end`](super::Recovery::handle_end).
    Attempt(Attempt),
    /// Stop waiting for a running attempt, and report nothing more of it.
    Abandon {
        /// The attempt's [number](Attempt::number).
        number: u32,
        /// Why.
        reason: Abandoned,
    },
    /// The last failure was not the end. Tell whoever wants to know, and poll again.
    Retrying(Retry),
    /// Poll again at this time, or when woken if that is sooner.
    Wait {
        /// With `None`, only the waker will say.
        until: Option<Instant>,
    },
    /// Try to mend the request, and answer with [`handle_repair`](super::Recovery::handle_repair).
    Repair,
    /// Find out whether the write happened, and answer with
    /// [`handle_verdict`](crate::driver::WriteRecovery::handle_verdict).
    Verify,
    /// The call is over.
    Finish(Outcome),
}

/// Why the state machine is done with an attempt that has not ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Abandoned {
    /// Its time ran out, which counts as its failure.
    TimedOut,
    /// Another attempt has won, or takes its place.
    Lost,
    /// Its [answer was whole](super::Signal::Answered), and it has succeeded.
    Answered,
}

/// One attempt that is about to be made.
#[derive(Debug, Clone)]
pub struct Attempt {
    pub(super) plan: Arc<Plan>,
    pub(super) target_index: usize,
    pub(super) number: u32,
    pub(super) started: Instant,
    pub(super) timeout: Option<Duration>,
    pub(super) is_hedge: bool,
    pub(super) key: Option<Arc<str>>,
    pub(super) write_id: Option<Arc<str>>,
}

impl Attempt {
    /// `left` is the time until the call's deadline.
    #[inline]
    pub(super) fn new(
        plan: &Arc<Plan>,
        target_index: usize,
        number: u32,
        started: Instant,
        left: Option<Duration>,
    ) -> Self {
        let limits = plan.policy.values();
        let timeout = if plan.streaming { limits.stream_timeout } else { limits.timeout };
        let timeout = left.map_or(timeout, |left| Some(timeout.map_or(left, |timeout| timeout.min(left))));
        Self { plan: plan.clone(), target_index, number, started, timeout, is_hedge: false, key: None, write_id: None }
    }

    /// Where to send it.
    pub fn target(&self) -> &Target {
        &self.plan.targets[self.target_index]
    }

    /// 0 for the primary, 1 for the first fallback, and so on.
    pub fn target_index(&self) -> usize {
        self.target_index
    }

    /// Which attempt of the call this is, from 1, over all targets.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Whether it starts beside an overdue attempt that is still running.
    pub fn is_hedge(&self) -> bool {
        self.is_hedge
    }

    /// For a write that goes through the ledger, the key to pass on to the receiver: the explicit
    /// key, or else an id of this one write. Every attempt has the same.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// For a write that goes through the ledger, its id there.
    pub fn write_id(&self) -> Option<&str> {
        self.write_id.as_deref()
    }

    /// How long it may take: the policy's `timeout`, or what is left before the `deadline`.
    #[inline]
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    /// When its [`timeout`](Self::timeout) runs out.
    #[inline]
    pub fn expires(&self) -> Option<Instant> {
        self.timeout.map(|timeout| crate::time::after(self.started, timeout))
    }
}

/// A failed attempt, and what is planned next.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Retry {
    /// The operation's name.
    pub operation: Arc<str>,
    /// The number of the attempt that failed, from 1.
    pub attempt: u32,
    /// Where it was sent.
    pub target: Arc<str>,
    /// How it failed.
    pub failure: Failure,
    /// Where the next attempt is expected to go.
    pub next_target: Arc<str>,
    /// How long from now it is expected. A gate may make that longer or shorter.
    pub wait: Duration,
}

impl fmt::Display for Retry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { operation, attempt, target, failure, next_target, wait } = self;
        let [operation, target, next_target] = [operation, target, next_target].map(|name| printable(name));
        write!(f, "{operation}: attempt {attempt} at {target} failed with {failure}; ")?;
        if next_target == target { f.write_str("retrying") } else { write!(f, "trying {next_target}") }?;
        if wait.is_zero() { f.write_str(" now") } else { write!(f, " in {}", Span::rounded(*wait)) }
    }
}
