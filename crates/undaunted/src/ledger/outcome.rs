//! What can be said of a write once it has been sent.

use serde::{Deserialize, Serialize};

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
