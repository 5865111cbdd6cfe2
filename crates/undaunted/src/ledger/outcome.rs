//! What can be said of a write once it has been sent.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::record::Millis;

/// Proof that a write is done, with what it returned.
///
/// A definite error from the tool ("card declined") is a result like any other.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    result: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_error: bool,
}

impl Receipt {
    /// The size in bytes of the largest result that is kept.
    pub const MAX_RESULT: usize = 1 << 20;

    /// The write returned `result`, in whatever text form its caller can read back.
    pub fn new(result: impl Into<String>) -> Self {
        Self { result: Some(result.into()).filter(|result| result.len() <= Self::MAX_RESULT), is_error: false }
    }

    /// The write ended with a definite error.
    pub fn error(error: impl Into<String>) -> Self {
        Self { is_error: true, ..Self::new(error) }
    }

    /// The write happened, but there is no result to keep.
    pub fn without_result() -> Self {
        Self::default()
    }

    /// The result, unless it was too large to keep or the write was settled without one.
    pub fn result(&self) -> Option<&str> {
        self.result.as_deref()
    }

    /// Whether the result is an error.
    pub fn is_error(&self) -> bool {
        self.is_error
    }

    pub(super) fn forget_result(&mut self) {
        self.result = None;
    }
}

/// How a run of a write ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Ending {
    Done(Receipt),
    /// It is known not to have happened.
    Failed,
    /// It stopped to ask something; only a call with this continuation re-enters it.
    Suspended(String),
    Unknown,
}

/// What a person, or a check against the receiver, found out about an unknown write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Resolution {
    /// It took effect. A repeat gets this receipt.
    Happened(Receipt),
    /// It did not take effect, and will not. A repeat runs.
    NotHappened,
}

/// A write that may or may not have taken effect.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UnknownWrite {
    /// What to pass to `undaunted resolve`.
    pub id: String,
    /// The tool or operation.
    pub operation: String,
    /// The key that the tool was handed, by which the receiver may know the write.
    pub key: String,
    /// An excerpt of the arguments, with what looks like a secret masked.
    pub summary: String,
    /// Whether its attempt is still going, although its caller has timed out or left. It may then
    /// settle itself.
    pub still_running: bool,
    #[serde(rename = "started_at_ms")]
    pub(crate) started: Millis,
    #[serde(skip)]
    pub(crate) slot: String,
    /// Which run of the record this is about, so that a stale finding cannot clear a later run.
    #[serde(skip)]
    pub(crate) run: u32,
}

impl UnknownWrite {
    /// When the write was first recorded, by the store's clock.
    pub fn started_at(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.started)
    }
}

/// Why a write was not sent, or not sent again. The text says what to do about it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "reason", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Refusal {
    /// The write may have taken effect.
    #[error(
        "outcome unknown: `{}` may or may not have taken effect, so it must not be repeated. Once a person has \
         checked, they can run `{command} --happened` or `{command} --not-happened`",
        write.operation
    )]
    #[non_exhaustive]
    Unknown {
        /// The write in question.
        write: Box<UnknownWrite>,
        /// The `undaunted resolve` command for it, lacking only its last flag.
        command: String,
    },
    /// The write is waiting for an answer, and this call is not its continuation.
    #[error(
        "`{}` is suspended under this key, and only its continuation may go on. To abandon it, a person can run \
         `{command} --not-happened`",
        write.operation
    )]
    #[non_exhaustive]
    Suspended {
        /// The write in question.
        write: Box<UnknownWrite>,
        /// The `undaunted resolve` command for it, lacking only its last flag.
        command: String,
    },
    /// The same write is still running for another call, and this one could wait no longer.
    #[error("outcome unknown as yet: the same write is still running, and was not sent again")]
    StillRunning,
    /// The explicit key belongs to a write with other arguments.
    #[error("this key was already used with other arguments, so nothing was sent. Use a new key for a new write")]
    Conflict,
    /// The store could not record the write.
    #[error("the write was not sent, because it could not be recorded: {cause}")]
    #[non_exhaustive]
    Unrecorded {
        /// What is wrong with the store.
        cause: String,
    },
}

impl Refusal {
    /// The write whose outcome is unknown, if that is the reason.
    pub fn unknown(&self) -> Option<&UnknownWrite> {
        match self {
            Self::Unknown { write, .. } => Some(write),
            _ => None,
        }
    }
}
