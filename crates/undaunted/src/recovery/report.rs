//! The account of one call.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::usage::Usage;

/// How a call ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The caller has its answer.
    Success,
    /// It failed.
    Failure,
    /// It was a write, and may or may not have happened.
    Unknown,
    /// The caller left before the end.
    Cancelled,
}

/// Why there were no more attempts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum GaveUp {
    /// Trying again would not help.
    NotRetryable,
    /// The retries were used up.
    MaxRetries,
    /// The next attempt could not start within `max_wait`.
    MaxWait,
    /// The next attempt could not start before the `deadline`.
    Deadline,
    /// The gate was open, and `when_open` is `fail`.
    GateOpen,
    /// `max_queue` callers were already waiting.
    QueueFull,
    /// The target has never been reached.
    Unreachable,
    /// Part of the answer had already reached the caller.
    Committed,
    /// Sending the write again might repeat it.
    WriteInDoubt,
    /// An earlier run of the write is unknown, suspended or still going.
    Unsettled,
    /// The write's key was used with other arguments.
    KeyConflict,
    /// The store could not record the write.
    Unrecorded,
    /// The caller's own timeout was about to pass.
    CallerTimeout,
}

/// Which write a call made, for looking it up in the ledger or at its receiver.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WriteIdentity {
    /// Its id in the ledger.
    pub id: String,
    /// The key that its receiver was given.
    pub key: String,
}

/// What happened in one call. It holds no API key, prompt or answer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The operation's name.
    pub operation: Arc<str>,
    /// How the call ended.
    pub outcome: Outcome,
    /// Why there were no more attempts, if it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gave_up: Option<GaveUp>,
    /// The setting that ended a call which could have gone on, such as `max_wait`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<Cow<'static, str>>,
    /// Which write it was, if it went through the ledger.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub write: Option<WriteIdentity>,
    /// Whether the answer to a write came from the ledger or from `verify`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
    /// The target that answered.
    pub target: Option<Arc<str>>,
    /// From the start of the call to its end.
    #[serde(rename = "latency_ms", with = "crate::millis")]
    pub latency: Duration,
    /// How much of that was spent in backoff or at a gate.
    #[serde(rename = "waited_ms", with = "crate::millis")]
    pub waited: Duration,
    /// When it is worth calling again, if it failed and a target or gate has said.
    #[serde(
        rename = "retry_after_ms",
        with = "crate::millis::optional",
        default,
        skip_serializing_if = "Option::is_none"
    )]
    pub retry_after: Option<Duration>,
    /// Tokens used by all attempts, where known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// What they cost, on targets that have prices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// The number of the attempt whose error the caller should see first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) leading: Option<u32>,
    /// The number of the attempt whose answer the caller has, if that is not the last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) winner: Option<u32>,
    /// Each attempt, in order. Past a thousand, some from the middle are left out.
    pub attempts: Vec<AttemptReport>,
}

/// What happened in one attempt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AttemptReport {
    /// Which attempt of the call it was, from 1.
    pub number: u32,
    /// Where it was sent.
    pub target: Arc<str>,
    /// That target's place in the plan, from 0.
    pub target_index: usize,
    /// How long after the start of the call it began.
    #[serde(rename = "start_ms", with = "crate::millis", default)]
    pub start: Duration,
    /// How long the call waited before it.
    #[serde(rename = "wait_ms", with = "crate::millis")]
    pub wait: Duration,
    /// How long it ran.
    #[serde(rename = "duration_ms", with = "crate::millis")]
    pub duration: Duration,
    /// How it failed. A successful call has one here if its answer was cut short or refused.
    pub failure: Option<Failure>,
    /// Whether it was started beside an overdue attempt.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hedge: bool,
    /// Whether it was dropped while it ran, because another had won or the caller had left.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub cancelled: bool,
    /// The tokens that it used, where known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    /// What they cost, on a target that has prices.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
    /// What was changed in its request or its answer, such as by translation or compaction.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Cow<'static, str>>,
}

impl Report {
    /// How many attempts were made.
    pub fn attempt_count(&self) -> u32 {
        self.attempts.last().map_or(0, |attempt| attempt.number)
    }

    /// The failure of each attempt that had one.
    pub fn failures(&self) -> impl Iterator<Item = &Failure> {
        self.attempts.iter().filter_map(|attempt| attempt.failure.as_ref())
    }

    /// How many of those failures no rule recognised.
    pub fn guesses(&self) -> usize {
        self.failures().filter(|failure| failure.guessed).count()
    }

    /// How many attempts were started beside an overdue one.
    pub fn hedges(&self) -> usize {
        self.attempts.iter().filter(|attempt| attempt.hedge).count()
    }

    /// The attempt whose answer a successful call returns.
    pub fn winning_attempt(&self) -> Option<&AttemptReport> {
        let is_winner = |attempt: &&AttemptReport| self.winner.is_none_or(|number| number == attempt.number);
        self.attempts.iter().rfind(is_winner).filter(|_| self.outcome == Outcome::Success)
    }

    /// The attempt whose original error a failed call returns, which is always the last to fail on its
    /// target: the primary's, unless a fallback's failure ended the call. `None` if nothing was sent.
    pub fn leading_attempt(&self) -> Option<&AttemptReport> {
        self.attempts.iter().rfind(|attempt| Some(attempt.number) == self.leading)
    }
}

impl Outcome {
    /// The name used in reports and metrics.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::Failure => "failure",
            Self::Unknown => "unknown",
            Self::Cancelled => "cancelled",
        }
    }
}
