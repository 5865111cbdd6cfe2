//! What is asked of the store, and what follows from each reply.

use std::mem;
use std::time::{Duration, Instant};

use super::{Stage, WriteRecovery};
use crate::ledger::{Ending, Receipt, Refusal, Resolution, UnknownWrite};
use crate::recovery::GaveUp;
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

impl WriteRecovery {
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
}
