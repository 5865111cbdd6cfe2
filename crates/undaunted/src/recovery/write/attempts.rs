//! What the end of an attempt, or a check on it, shows about the write.

use std::time::Instant;

use super::state::{Stage, WriteState};
use super::store_request::StoreRequest;
use crate::failure::Failure;
use crate::ledger::{Ending, Receipt, Resolution};
use crate::recovery::call::Phase;
use crate::recovery::effect::{Consequence, Effect};

impl WriteState {
    /// The running attempt ended the write, or suspended it.
    pub(crate) fn handle_ending(&mut self, now: Instant, ending: Ending) {
        if !self.recovery.running.is_empty() {
            self.ending = Some(ending);
            self.recovery.handle_success(now);
        }
    }

    pub(crate) fn handle_failure(&mut self, now: Instant, failure: Failure, error: String) {
        if !self.recovery.running.is_empty() {
            self.ending = answer(self.recovery.plan.effect, &failure, error);
            self.recovery.handle_failure(now, failure);
        }
    }

    /// Answers [`Step::Verify`](crate::recovery::Step::Verify); `None` is "cannot tell". Returns the finding
    /// if it is believed of a run whose lease is still held.
    pub(crate) fn handle_verdict(&mut self, now: Instant, verdict: Option<Resolution>) -> Option<Resolution> {
        match self.stage {
            Stage::Verifying { has_lease: false } => {
                self.stage = Stage::StoreRequest(match self.subject().zip(verdict) {
                    Some((write, resolution)) => StoreRequest::Settle(Box::new(write.clone()), resolution, "verify"),
                    None => StoreRequest::Claim,
                });
                return None;
            }
            Stage::Verifying { has_lease: true } => (self.is_stale, self.stage) = (true, Stage::Running),
            Stage::Running if matches!(self.recovery.phase, Phase::Verifying) => {}
            _ => return None,
        }
        let believed = verdict.filter(|verdict| *verdict != Resolution::NotHappened || !self.recovery.has_straggler);
        if let Some(Resolution::Happened(receipt)) = &believed {
            self.recovery.replay(now, receipt.is_error());
            (self.ending, self.replay) = (Some(Ending::Done(receipt.clone())), Some(receipt.clone()));
        } else {
            self.recovery.handle_doubt(believed.is_some());
        }
        believed
    }

    /// How to read an attempt's end if it comes after its caller has stopped waiting.
    pub(crate) fn late_end_reader(&self) -> LateEndReader {
        let plan = &self.recovery.plan;
        LateEndReader { effect: plan.effect, is_sole_attempt: !plan.deduplicated }
    }
}

/// The ending of a write whose failure is the tool's definite answer.
fn answer(effect: Effect, failure: &Failure, error: String) -> Option<Ending> {
    let is_answer = failure.is_remark() || effect.consequence(failure) == Consequence::Answer;
    is_answer.then(|| Ending::Done(Receipt::error(error)))
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct LateEndReader {
    effect: Effect,
    /// No other attempt can be in doubt, so this attempt's ending is the write's ending.
    is_sole_attempt: bool,
}

impl LateEndReader {
    /// `None` if the failure settles nothing.
    pub(crate) fn ending(self, failure: &Failure, error: String) -> Option<Ending> {
        let failed = || (self.effect.consequence(failure) == Consequence::Nothing).then_some(Ending::Failed);
        answer(self.effect, failure, error).or_else(failed).filter(|_| self.is_sole_attempt)
    }
}
