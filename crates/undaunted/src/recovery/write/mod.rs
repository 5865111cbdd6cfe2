//! The ledger's steps around one call: claim the write, join or verify an earlier run, record the end.
//!
//! Like the [`Recovery`] that it wraps, this does no I/O. It names a [`Duty`], and is told the [`Reply`].

mod attempts;
mod duty;

use std::mem;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

pub(crate) use self::attempts::Hindsight;
pub(crate) use self::duty::{Duty, Reply};
use super::{Effect, Outcome, Phase, Recovery, Step};
use crate::ledger::{Ending, Receipt, Refusal, Resolution, UnknownWrite};
use crate::time::after;

pub(crate) enum Next {
    Step(Step),
    Duty(Duty),
}

#[derive(Debug)]
enum Stage {
    Duty(Duty),
    /// Somebody else is running the write, or a person is looking into it.
    Joining {
        ask_at: Instant,
    },
    /// Asking the user's check about an earlier run, before or after getting the lease.
    Verifying {
        has_lease: bool,
    },
    /// The lease is held, and the recovery has its way.
    Running,
    Over,
}

#[derive(Debug)]
pub(crate) struct WriteRecovery {
    pub(crate) recovery: Recovery,
    stage: Stage,
    /// Why the write is not being sent, or what the caller is told if it is sent and lost.
    refusal: Option<Refusal>,
    /// The answer, if it came from the ledger or from `verify`.
    replay: Option<Receipt>,
    /// How the latest attempt ended the write, if it did.
    ending: Option<Ending>,
    joined: Option<Instant>,
    /// Until when an unknown outcome is waited out instead of refused.
    patience: Option<Instant>,
    has_verified: bool,
    /// An attempt timed out, so it may take effect yet.
    has_straggler: bool,
    /// Time has passed since the store last vouched for the lease, in which it could have lapsed.
    is_stale: bool,
}

impl WriteRecovery {
    pub(crate) fn new(mut recovery: Recovery) -> Self {
        if recovery.plan.effect == Effect::Safe {
            Arc::make_mut(&mut recovery.plan).effect = Effect::Write;
        }
        Self {
            recovery,
            stage: Stage::Duty(Duty::Claim),
            refusal: None,
            replay: None,
            ending: None,
            joined: None,
            patience: None,
            has_verified: false,
            has_straggler: false,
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

    pub(crate) fn poll(&mut self, now: Instant, waker: &Waker) -> Next {
        match self.stage {
            Stage::Duty(ref duty) => Next::Duty(duty.clone()),
            Stage::Joining { ask_at } if now < ask_at => Next::Step(Step::Wait { until: Some(ask_at) }),
            Stage::Joining { .. } => self.assign(Duty::Claim),
            Stage::Verifying { .. } => Next::Step(Step::Verify),
            Stage::Running
                if self.is_stale && matches!(self.recovery.phase, Phase::Choosing { .. } | Phase::Admitted { .. }) =>
            {
                self.assign(Duty::Confirm)
            }
            Stage::Running => match self.recovery.poll(now, waker) {
                Step::Finish(outcome) => {
                    let ending = self.conclude(outcome);
                    self.assign(Duty::Record(ending))
                }
                Step::Attempt(mut attempt) => {
                    attempt.key = self.subject().map(|write| write.key.as_str().into());
                    Next::Step(Step::Attempt(attempt))
                }
                step => {
                    self.is_stale = true;
                    Next::Step(step)
                }
            },
            Stage::Over => Next::Step(self.recovery.poll(now, waker)),
        }
    }

    fn assign(&mut self, duty: Duty) -> Next {
        self.stage = Stage::Duty(duty.clone());
        Next::Duty(duty)
    }

    /// What to record of a run that is over.
    fn conclude(&mut self, outcome: Outcome) -> Option<Ending> {
        if outcome == Outcome::Unknown {
            return (!self.has_straggler).then_some(Ending::Unknown);
        }
        self.refusal.take_if(|refusal| refusal.unknown().is_some());
        Some(self.ending.take().unwrap_or(Ending::Failed))
    }

    /// Ends the call, and says what to record if the store has granted it a lease.
    pub(crate) fn cancel(&mut self, now: Instant) -> Option<Ending> {
        self.has_straggler |= self.recovery.is_attempting();
        let stage = mem::replace(&mut self.stage, Stage::Over);
        self.recovery.cancel(now);
        match (stage, &self.recovery.phase) {
            (Stage::Duty(Duty::Record(ending)), _) => ending,
            (Stage::Over, _) => None,
            (_, &Phase::Finished(outcome, _)) => self.conclude(outcome),
            _ => None,
        }
    }

    /// Starts a failed call afresh. With no `patience`, that is somebody's word that an unknown
    /// write did not happen; with it, the call waits that long for the write to be settled.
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
        self.stage = Stage::Duty(match self.subject() {
            Some(write) if patience.is_none() => Duty::Settle(Box::new(write.clone()), Resolution::NotHappened),
            _ => Duty::Claim,
        });
        self.refusal.take_if(|refusal| refusal.unknown().is_none());
        true
    }
}
