//! What a driver may ask about a call, at any time.

use std::time::Instant;

use super::call::{Phase, Recovery, Waiting};
use super::history::Failed;
use super::plan::Plan;
use crate::failure::{Circumstance, Failure};

impl Recovery {
    /// When the call must be over.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// While it waits: when time alone will have let it go on, as after a backoff or a pause. `None`
    /// if it waits on other callers. A driver on a clock of its own may jump to this time.
    pub fn rests_until(&self) -> Option<Instant> {
        self.waiting().and_then(|waiting| waiting.rests_until)
    }

    /// While it waits: the index of the target that is likely to be tried next, and about when.
    pub fn waits_for(&self) -> Option<(usize, Instant)> {
        self.waiting().map(|waiting| (waiting.target, waiting.expected))
    }

    fn waiting(&self) -> Option<Waiting> {
        self.waiting.filter(|_| matches!(self.phase, Phase::Choosing { .. }))
    }

    /// The plan that it follows.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// How many attempts have been started.
    pub fn attempt_count(&self) -> u32 {
        self.history.count
    }

    /// Whether the attempt with this number has been started, and has neither ended nor been abandoned.
    pub fn is_running(&self, number: u32) -> bool {
        self.running.iter().any(|running| running.attempt.number == number)
    }

    /// The failure of the latest attempt that failed.
    pub fn last_failure(&self) -> Option<&Failure> {
        self.history.failed.last().map(|failed| &failed.failure)
    }

    /// The target of the latest attempt that failed, for which any repair is meant.
    pub fn last_failed_target(&self) -> Option<usize> {
        self.history.failed.last().map(|failed| failed.attempt.target)
    }

    /// The number of the attempt whose answer a successful call hands over. It need not be the last:
    /// an earlier one may have beaten a second, or given a suspect answer on which nothing improved.
    pub fn winner(&self) -> Option<u32> {
        self.history.winner.map(|winner| winner.number)
    }

    /// The target whose last error a failed call returns, if anything was sent.
    pub fn leading_target(&self) -> Option<usize> {
        let rank = |failed: &&Failed| (failed.failure.is(Circumstance::PassedOver), failed.attempt.target);
        self.only.or_else(|| self.history.failed.iter().min_by_key(rank).map(|failed| failed.attempt.target))
    }

    /// The number of the attempt whose error a failed call returns, if anything was sent.
    pub fn leading_attempt(&self) -> Option<u32> {
        self.history.last_failed_on(self.leading_target()?)
    }

    /// Whether the answer of an attempt that has ended is the caller's, or may yet be.
    pub(crate) fn may_hand_over(&self, number: u32) -> bool {
        self.history.winner.or(self.history.suspect).is_some_and(|attempt| attempt.number == number)
    }

    pub(crate) fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Finished(..))
    }

    pub(crate) fn started(&self) -> Instant {
        self.started
    }
}
