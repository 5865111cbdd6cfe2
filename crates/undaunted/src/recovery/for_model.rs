//! What a model is told of a failed call: short, and honest about what to do next.

use super::report::{Outcome, Report};
use crate::failure::Kind;
use crate::ledger::{Receipt, Refusal};

/// The message about a call that has no value to return. A refusal or a receipt from the ledger takes precedence over
/// the report.
pub(crate) fn message(
    report: &Report,
    refusal: Option<&Refusal>,
    receipt: Option<&Receipt>,
    cause: Option<&str>,
) -> String {
    match (refusal, cause.map(excerpt).or_else(|| report.failures().last().map(ToString::to_string))) {
        (Some(refusal), Some(cause)) => format!("Error: {refusal}. The attempt ended with: {cause}"),
        (Some(refusal), None) => format!("Error: {refusal}."),
        (None, _) => {
            receipt.map_or_else(|| report.for_model(cause), |receipt| already_done(&report.operation, receipt))
        }
    }
}

pub(crate) fn already_done(operation: &str, receipt: &Receipt) -> String {
    match receipt.result().filter(|_| receipt.is_error()) {
        Some(error) => format!("Error: `{operation}` has already run, and was not sent again: {}", excerpt(error)),
        None if receipt.is_error() => {
            format!("Error: `{operation}` has already run and failed, and was not sent again.")
        }
        None => format!("`{operation}` has already taken effect, and was not sent again. Its result is not available."),
    }
}

fn excerpt(cause: &str) -> String {
    const LONGEST: usize = 1000;
    cause[..cause.floor_char_boundary(LONGEST)].to_owned()
}

impl Report {
    /// A short message for a model about this failed call, with the text of its original error.
    pub fn for_model(&self, cause: Option<&str>) -> String {
        let failure = self.leading_attempt().and_then(|attempt| attempt.failure.as_ref());
        let cause = match (cause, failure) {
            (Some(cause), _) => excerpt(cause),
            (None, Some(failure)) => failure.to_string(),
            (None, None) => self.gave_up.map_or_else(|| "it was cancelled".to_owned(), |why| why.to_string()),
        };
        let (operation, cause) = (&self.operation, cause.trim_end_matches(['.', '\n']));
        if self.outcome == Outcome::Unknown {
            return format!(
                "Error: outcome unknown for `{operation}` ({cause}). It may have taken effect, so do not repeat it. \
                 Check whether it happened, or ask the user."
            );
        }
        let next = match failure.map(|failure| failure.kind) {
            Some(Kind::InvalidRequest | Kind::NotFound | Kind::ContextTooLong | Kind::Conflict) => {
                "The same arguments will fail again; correct them or do something else."
            }
            Some(kind) if !kind.is_outage() && kind != Kind::RateLimited => {
                "Calling it again will not help; do something else or tell the user."
            }
            _ => "It is unavailable for now; carry on without it, or come back to it later.",
        };
        format!("Error: `{operation}` failed after {}: {cause}. {next}", self.attempts_in_words())
    }
}
