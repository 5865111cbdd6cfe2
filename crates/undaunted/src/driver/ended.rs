//! How an attempt ended by itself.

use crate::failure::Failure;
use crate::ledger::Receipt;
use crate::usage::Usage;

/// How an attempt ended by itself, and what it brought back.
#[derive(Debug)]
#[non_exhaustive]
pub struct Ended<T> {
    /// What was wrong, or a remark on an answer that is the caller's all the same.
    pub failure: Option<Failure>,
    /// The answer, or the target's own error.
    pub output: Option<T>,
    /// The tokens that it used in all.
    pub usage: Option<Usage>,
    /// For a write, what repeats get: its result, or the error if that proves to be its definite answer.
    pub receipt: Option<Receipt>,
    /// For a write that stopped to ask something, the token with which it may be continued.
    pub suspension: Option<Vec<u8>>,
}

impl<T> Ended<T> {
    /// An end with or without a failure, and with or without anything to show.
    pub fn new(failure: Option<Failure>, output: Option<T>) -> Self {
        Self { failure, output, usage: None, receipt: None, suspension: None }
    }

    /// It brought this answer.
    pub fn success(answer: T) -> Self {
        Self::new(None, Some(answer))
    }

    /// It failed, with the target's own error if there was one.
    pub fn failure(failure: Failure, error: Option<T>) -> Self {
        Self::new(Some(failure), error)
    }

    /// Sets the tokens used.
    #[must_use]
    pub fn with_usage(self, usage: Option<Usage>) -> Self {
        Self { usage, ..self }
    }

    /// Sets what repeats of a write get.
    #[must_use]
    pub fn with_receipt(self, receipt: Receipt) -> Self {
        Self { receipt: Some(receipt), ..self }
    }

    /// Says that a write stopped to ask something.
    #[must_use]
    pub fn suspended(self, token: impl Into<Vec<u8>>) -> Self {
        Self { suspension: Some(token.into()), ..self }
    }

    /// The receipt's text, as the error of a failed write.
    pub(super) fn error_text(&self) -> String {
        self.receipt.as_ref().and_then(Receipt::result).unwrap_or_default().to_owned()
    }
}
