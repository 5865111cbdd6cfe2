//! The ledger's steps around one call: claim the write, join or verify an earlier run, record the end.
//!
//! Like the [`Recovery`] that it wraps, this does no I/O. It names a [`Duty`], and is told the [`Reply`].

use std::mem;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::effect::Trace;
use super::{Effect, GaveUp, Outcome, Phase, Recovery, Step};
use crate::failure::{Circumstance, Failure};
use crate::ledger::{Ending, Receipt, Refusal, Resolution, UnknownWrite};
use crate::time::{after, earlier};

/// A joiner asks again after an eighth of the time that it has waited, within these bounds.
const SOONEST_POLL: Duration = Duration::from_millis(2);
const LATEST_POLL: Duration = Duration::from_millis(200);

/// What is needed of the store.
#[derive(Debug, Clone)]
pub(crate) enum Duty {
    Claim,
    /// Check that the lease still holds.
    Confirm,
    Settle(Box<UnknownWrite>, Resolution),
    /// Give the lease up, with this ending. With none, an attempt is still out, and will have the last word.
    Record(Option<Ending>),
}

#[derive(Debug)]
pub(crate) enum Reply {
    /// The write may run. `doubt` is what to tell the caller if its outcome turns out unknown.
    Granted {
        doubt: Refusal,
        in_doubt: bool,
    },
    Busy,
    Done(Receipt),
    Refused(Refusal),
    Confirmed,
    /// The records have changed, so the write has to be claimed afresh.
    Changed,
    Recorded,
}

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

    pub(crate) fn handle_reply(&mut self, now: Instant, reply: Reply) {
        let duty = mem::replace(&mut self.stage, Stage::Over);
        match reply {
            Reply::Granted { doubt, in_doubt } => {
                (self.refusal, self.joined, self.patience) = (Some(doubt), None, None);
                (self.is_stale, self.has_straggler) = (false, false);
                self.recovery.in_doubt |= in_doubt;
                self.stage = if in_doubt && self.recovery.verifies {
                    Stage::Verifying { has_lease: true }
                } else {
                    Stage::Running
                };
            }
            Reply::Confirmed => (self.is_stale, self.stage) = (false, Stage::Running),
            Reply::Changed => self.stage = Stage::Duty(Duty::Claim),
            Reply::Recorded => self.recovery.now = now,
            Reply::Busy => self.join(now, Refusal::StillRunning),
            Reply::Done(receipt) => {
                self.recovery.replay(now, receipt.is_error());
                (self.refusal, self.replay) = (None, Some(receipt));
            }
            Reply::Refused(refusal @ Refusal::Unknown { .. }) if self.patience.is_some() => self.join(now, refusal),
            Reply::Refused(refusal @ Refusal::Unknown { .. }) if self.recovery.verifies && !self.has_verified => {
                (self.refusal, self.has_verified) = (Some(refusal), true);
                self.stage = Stage::Verifying { has_lease: false };
            }
            Reply::Refused(refusal) if matches!(duty, Stage::Duty(Duty::Confirm)) => {
                // Still running, so that the lease is given up with the right ending.
                self.stage = Stage::Running;
                self.refuse(now, refusal);
            }
            Reply::Refused(refusal) => self.refuse(now, refusal),
        }
    }

    /// Waits for somebody else's run for as long as an attempt of our own could take.
    fn join(&mut self, now: Instant, otherwise: Refusal) {
        let joined = *self.joined.get_or_insert(now);
        let timeout = self.recovery.plan.policy.timeout().map(|timeout| after(joined, timeout));
        let end = self.patience.or(earlier(timeout, self.recovery.deadline));
        if end.is_some_and(|end| end <= now) {
            return self.refuse(now, otherwise);
        }
        let ask_at = now + ((now - joined) / 8).clamp(SOONEST_POLL, LATEST_POLL);
        self.stage = Stage::Joining { ask_at: end.map_or(ask_at, |end| end.min(ask_at)) };
    }

    fn refuse(&mut self, now: Instant, refusal: Refusal) {
        let why = match refusal {
            Refusal::Conflict => GaveUp::KeyConflict,
            Refusal::Unrecorded { .. } => GaveUp::Unrecorded,
            _ => GaveUp::Unsettled,
        };
        // An earlier doubt outranks "not sent", which would invite another try.
        let was_in_doubt = self.recovery.in_doubt || (self.subject().is_some() && matches!(self.stage, Stage::Over));
        self.recovery.in_doubt = was_in_doubt || why == GaveUp::Unsettled;
        if !(was_in_doubt && why == GaveUp::Unrecorded) {
            self.refusal = Some(refusal);
        }
        self.recovery.now = now;
        self.recovery.give_up(why);
    }

    /// The running attempt ended the write, or suspended it.
    pub(crate) fn handle_ending(&mut self, now: Instant, ending: Ending) {
        if self.recovery.is_attempting() {
            self.ending = Some(ending);
            self.recovery.handle_success(now);
        }
    }

    pub(crate) fn handle_failure(&mut self, now: Instant, failure: Failure, error: String) {
        if self.recovery.is_attempting() {
            self.ending = answer(self.recovery.plan.effect, &failure, error);
            self.recovery.handle_failure(now, failure);
        }
    }

    pub(crate) fn handle_timeout(&mut self, now: Instant) {
        self.has_straggler |= self.recovery.is_attempting();
        self.recovery.handle_timeout(now);
    }

    /// Answers [`Step::Verify`]; `None` is "cannot tell".
    pub(crate) fn handle_verdict(&mut self, now: Instant, verdict: Option<Resolution>) {
        match self.stage {
            Stage::Verifying { has_lease: false } => {
                self.stage = Stage::Duty(match self.subject().zip(verdict) {
                    Some((write, resolution)) => Duty::Settle(Box::new(write.clone()), resolution),
                    None => Duty::Claim,
                });
                return;
            }
            Stage::Verifying { has_lease: true } => (self.is_stale, self.stage) = (true, Stage::Running),
            Stage::Running if matches!(self.recovery.phase, Phase::Verifying) => {}
            _ => return,
        }
        if let Some(Resolution::Happened(receipt)) = verdict {
            self.recovery.replay(now, receipt.is_error());
            (self.ending, self.replay) = (Some(Ending::Done(receipt.clone())), Some(receipt));
        } else {
            self.recovery.handle_doubt(verdict.is_some() && !self.has_straggler);
        }
    }

    /// How to read an attempt's end if it comes after its caller has stopped waiting.
    pub(crate) fn hindsight(&self) -> Hindsight {
        let plan = &self.recovery.plan;
        Hindsight { effect: plan.effect, is_sole_attempt: !plan.deduplicated }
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

/// The ending of a write whose failure is the tool's definite answer.
fn answer(effect: Effect, failure: &Failure, error: String) -> Option<Ending> {
    let is_answer = failure.is(Circumstance::Answered) || effect.trace(failure) == Trace::Answer;
    is_answer.then(|| Ending::Done(Receipt::error(error)))
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Hindsight {
    effect: Effect,
    /// No other attempt can be in doubt, so this one's failure speaks for the write.
    is_sole_attempt: bool,
}

impl Hindsight {
    /// `None` if the failure settles nothing.
    pub(crate) fn ending(self, failure: &Failure, error: String) -> Option<Ending> {
        let failed = || (self.effect.trace(failure) == Trace::Nothing).then_some(Ending::Failed);
        answer(self.effect, failure, error).or_else(failed).filter(|_| self.is_sole_attempt)
    }
}
