//! A report in words, for a person.

use std::fmt;

use super::report::{AttemptReport, GaveUp, Outcome, Report};
use crate::policy::Span;
use crate::text::printable;

impl Report {
    /// One line on how the call ended, and what to do about it.
    pub fn summary(&self) -> String {
        let (operation, latency) = (&self.operation, Span::rounded(self.latency));
        let mut line = match (self.outcome, &self.target) {
            (Outcome::Success, Some(target)) if target != operation => format!("{operation} succeeded at {target}"),
            (Outcome::Success, _) => format!("{operation} succeeded"),
            (Outcome::Failure, _) => format!("{operation} failed"),
            (Outcome::Unknown, _) => format!("{operation}: outcome unknown"),
            (Outcome::Cancelled, _) => format!("{operation} was cancelled"),
        };
        line += &format!(" after {} in {latency}", self.attempts_in_words());
        let leading = self.leading_attempt().and_then(|attempt| Some((&attempt.target, attempt.failure.as_ref()?)));
        match leading {
            Some((target, failure)) if target != operation => line += &format!(": {failure} at {target}"),
            Some((_, failure)) => line += &format!(": {failure}"),
            None => {}
        }
        match (leading.and_then(|(_, failure)| failure.kind.advice()), self.gave_up) {
            (Some(advice), Some(GaveUp::NotRetryable)) => line += &format!("; {advice}"),
            (_, Some(gave_up)) => line += &format!("; {gave_up}"),
            _ => {}
        }
        if let Some(limit) = &self.limit {
            line += &format!("; to keep trying for longer, raise `{limit}`");
        }
        if let Some(wait) = self.retry_after {
            line += &format!("; come back in {}", Span::rounded(wait));
        }
        printable(&line).into_owned()
    }

    pub(crate) fn attempts_in_words(&self) -> String {
        let count = self.attempt_count();
        format!("{count} attempt{}", if count == 1 { "" } else { "s" })
    }
}

/// The summary, then a line for each attempt.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary())?;
        let width = self.attempts.iter().map(|attempt| attempt.target.chars().count()).max().unwrap_or(0);
        for AttemptReport { number, target, wait, duration, failure, hedge, cancelled, changes, .. } in &self.attempts {
            let target = printable(target);
            let (wait, duration) = (wait.as_secs_f64(), duration.as_secs_f64());
            write!(f, "\n{number:>3}  {target:width$}  waited {wait:.2}s  ran {duration:.2}s  ")?;
            match failure {
                Some(failure) => write!(f, "{failure}")?,
                None if self.outcome == Outcome::Success && !cancelled => f.write_str("ok")?,
                None => f.write_str("cancelled")?,
            }
            if *hedge {
                f.write_str(" (hedge)")?;
            }
            changes.iter().try_for_each(|change| write!(f, "; {}", printable(change)))?;
        }
        Ok(())
    }
}

impl fmt::Display for GaveUp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotRetryable => "trying again would not help",
            Self::MaxRetries => "no retries are left",
            Self::MaxWait => "another attempt would not fit in `max_wait`",
            Self::Deadline => "another attempt would not fit before the deadline",
            Self::GateOpen => "the target looks down, and its gate is open",
            Self::QueueFull => "`max_queue` callers are already waiting for the target",
            Self::Unreachable => "the target has never answered, so check its address",
            Self::Committed => "part of the answer was already delivered",
            Self::WriteInDoubt => "the write may have happened, so check before repeating it",
            Self::Unsettled => "an earlier run of the write is not settled",
            Self::KeyConflict => "its key was used with other arguments",
            Self::Unrecorded => "the ledger could not record it",
            Self::CallerTimeout => "another attempt would not fit in the caller's own timeout",
        })
    }
}
