//! Where a write stands, and its next step.

use std::mem;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::store_request::StoreRequest;
use crate::gate::Occupancy;
use crate::ledger::{Ending, Receipt, Refusal, Resolution, UnknownWrite};
use crate::recovery::call::{Phase, Recovery};
use crate::recovery::effect::Effect;
use crate::recovery::report::Outcome;
use crate::recovery::step::Step;
use crate::time::{after, earlier};

pub(crate) enum Next {
    Step(Step),
    StoreRequest(StoreRequest),
}

#[derive(Debug)]
pub(super) enum Stage {
    StoreRequest(StoreRequest),
    /// Somebody else is running the write, or a person is looking into it.
    Joining {
        ask_at: Instant,
    },
    /// Asking the user's check about an earlier run, before or after getting the lease.
    Verifying {
        has_lease: bool,
    },
    /// The lease is held, and the `Recovery` decides each step.
    Running,
    Over,
}

#[derive(Debug)]
pub(crate) struct WriteState {
    pub(crate) recovery: Recovery,
    pub(super) stage: Stage,
    /// Why the write is not being sent, or what the caller is told if it is sent and lost.
    pub(super) refusal: Option<Refusal>,
    /// The answer, if it came from the ledger or from `verify`.
    pub(super) replay: Option<Receipt>,
    /// How the latest attempt ended the write, if it did.
    pub(super) ending: Option<Ending>,
    pub(super) joined: Option<Instant>,
    /// Until when an unknown outcome is waited out instead of refused.
    pub(super) patience: Option<Instant>,
    pub(super) has_verified: bool,
    /// The lease could have lapsed since the store last confirmed it, so it is checked before the next attempt.
    pub(super) is_stale: bool,
}

impl WriteState {
    pub(crate) fn new(mut recovery: Recovery) -> Self {
        if recovery.plan.effect == Effect::Safe {
            Arc::make_mut(&mut recovery.plan).effect = Effect::Write;
        }
        recovery.outlives = true;
        Self {
            recovery,
            stage: Stage::StoreRequest(StoreRequest::Claim),
            refusal: None,
            replay: None,
            ending: None,
            joined: None,
            patience: None,
            has_verified: false,
            is_stale: false,
        }
    }

    pub(crate) fn enable_verify(&mut self) {
        self.recovery.verifies = true;
    }

    /// The receiver that deduplicates this write. With fallbacks, a record could not say which had it.
    pub(crate) fn receiver(&self) -> Option<String> {
        match &self.recovery.plan.targets[..] {
            [only] if self.recovery.plan.deduplicated => Some(only.name().to_owned()),
            _ => None,
        }
    }

    pub(crate) fn refusal(&self) -> Option<&Refusal> {
        self.refusal.as_ref().filter(|_| matches!(self.stage, Stage::Over))
    }

    pub(crate) fn replay(&self) -> Option<&Receipt> {
        self.replay.as_ref()
    }

    /// The record that the call is concerned with.
    pub(crate) fn subject(&self) -> Option<&UnknownWrite> {
        self.refusal.as_ref()?.unknown()
    }

    /// Whether an attempt is out at its target, or was when the call stopped waiting for it.
    pub(crate) fn has_attempt_out(&self) -> bool {
        self.recovery.has_straggler || self.recovery.running.iter().any(|running| running.is_sent())
    }

    /// The place at its gate of an attempt that has just been left running.
    pub(crate) fn take_place(&mut self) -> Option<Occupancy> {
        self.recovery.left_running.take()
    }

    /// A check may take as long as an attempt could.
    pub(crate) fn verify_expires(&self, now: Instant) -> Option<Instant> {
        earlier(self.recovery.plan.policy.timeout().map(|timeout| after(now, timeout)), self.recovery.ends())
    }

    pub(crate) fn poll(&mut self, now: Instant, waker: &Waker) -> Next {
        match self.stage {
            Stage::StoreRequest(ref request) => Next::StoreRequest(request.clone()),
            Stage::Joining { ask_at } if now < ask_at => Next::Step(Step::Wait { until: Some(ask_at) }),
            Stage::Joining { .. } => self.assign(StoreRequest::Claim),
            Stage::Verifying { .. } => Next::Step(Step::Verify),
            Stage::Running
                if self.is_stale
                    && self.recovery.abandoned.is_empty()
                    && matches!(self.recovery.phase, Phase::Choosing { .. } | Phase::Admitted { .. }) =>
            {
                self.assign(StoreRequest::Confirm)
            }
            Stage::Running => match self.recovery.poll(now, waker) {
                Step::Finish(outcome) => {
                    let ending = self.conclude(outcome);
                    self.assign(StoreRequest::Record(ending))
                }
                Step::Attempt(mut attempt) => {
                    (attempt.key, attempt.write_id) =
                        self.subject().map(|write| (write.key.as_str().into(), write.id.as_str().into())).unzip();
                    Next::Step(Step::Attempt(attempt))
                }
                step => {
                    // While an attempt runs, there is nothing to confirm the lease for.
                    self.is_stale |= self.recovery.running.is_empty();
                    Next::Step(step)
                }
            },
            Stage::Over => Next::Step(self.recovery.poll(now, waker)),
        }
    }

    fn assign(&mut self, request: StoreRequest) -> Next {
        self.stage = Stage::StoreRequest(request.clone());
        Next::StoreRequest(request)
    }

    /// What to record of a run that is over.
    fn conclude(&mut self, outcome: Outcome) -> Option<Ending> {
        if outcome == Outcome::Unknown {
            return (!self.recovery.has_straggler).then_some(Ending::Unknown);
        }
        self.refusal.take_if(|refusal| refusal.unknown().is_some());
        Some(self.ending.take().unwrap_or(Ending::Failed))
    }

    /// Ends the call, and says what to record if the store has granted it a lease.
    pub(crate) fn cancel(&mut self, now: Instant) -> Option<Ending> {
        let stage = mem::replace(&mut self.stage, Stage::Over);
        self.recovery.cancel(now);
        match (stage, &self.recovery.phase) {
            (Stage::StoreRequest(StoreRequest::Record(ending)), _) => ending,
            (Stage::Over, _) => None,
            (_, &Phase::Finished(outcome, _)) => self.conclude(outcome),
            _ => None,
        }
    }

    /// Starts a failed call afresh. With no `patience`, an unknown write is first settled as not having happened;
    /// with it, the call waits that long for the write to be settled.
    pub(crate) fn try_again(&mut self, now: Instant, patience: Option<Duration>) -> bool {
        if !matches!(self.stage, Stage::Over) || self.replay.is_some() {
            return false;
        }
        self.recovery.try_again(now);
        if matches!(self.recovery.phase, Phase::Finished(..)) {
            return false;
        }
        self.patience = patience.map(|patience| after(now, patience));
        (self.joined, self.ending, self.has_verified) = (None, None, false);
        self.stage = Stage::StoreRequest(match self.subject() {
            Some(write) if patience.is_none() => {
                StoreRequest::Settle(Box::new(write.clone()), Resolution::NotHappened, "on_failure")
            }
            _ => StoreRequest::Claim,
        });
        self.refusal.take_if(|refusal| refusal.unknown().is_none());
        true
    }
}
