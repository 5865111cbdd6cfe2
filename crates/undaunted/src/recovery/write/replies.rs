//! What follows from each reply of the store.

use std::mem;
use std::time::{Duration, Instant};

use super::state::{Stage, WriteState};
use super::store_request::{StoreReply, StoreRequest};
use crate::ledger::Refusal;
use crate::recovery::report::{GaveUp, WriteIdentity};
use crate::time::{after, earlier};

/// A joiner asks again after an eighth of the time that it has waited, within these bounds.
const SOONEST_POLL: Duration = Duration::from_millis(2);
const LATEST_POLL: Duration = Duration::from_millis(200);

impl WriteState {
    /// `id_and_key` names the record that the call has been matched with, if any.
    pub(crate) fn handle_reply(&mut self, now: Instant, reply: StoreReply, id_and_key: Option<(String, String)>) {
        let request = mem::replace(&mut self.stage, Stage::Over);
        if let Some((id, key)) = id_and_key {
            self.recovery.history.write = Some(WriteIdentity { id, key });
        }
        match reply {
            StoreReply::Granted { doubt, in_doubt } => {
                (self.refusal, self.joined, self.patience) = (Some(doubt), None, None);
                (self.is_stale, self.recovery.has_straggler) = (false, false);
                self.recovery.in_doubt |= in_doubt;
                self.stage = if in_doubt && self.recovery.verifies {
                    Stage::Verifying { has_lease: true }
                } else {
                    Stage::Running
                };
            }
            StoreReply::Confirmed => (self.is_stale, self.stage) = (false, Stage::Running),
            StoreReply::Changed => self.stage = Stage::StoreRequest(StoreRequest::Claim),
            StoreReply::Recorded => self.recovery.now = now,
            StoreReply::Busy => self.join(now, Refusal::StillRunning),
            StoreReply::Done(receipt) => {
                self.recovery.replay(now, receipt.is_error());
                (self.refusal, self.replay) = (None, Some(receipt));
            }
            StoreReply::Refused(refusal @ Refusal::Unknown { .. }) if self.patience.is_some() => {
                self.join(now, refusal)
            }
            StoreReply::Refused(refusal @ Refusal::Unknown { .. }) if self.recovery.verifies && !self.has_verified => {
                (self.refusal, self.has_verified) = (Some(refusal), true);
                self.stage = Stage::Verifying { has_lease: false };
            }
            StoreReply::Refused(refusal) if matches!(request, Stage::StoreRequest(StoreRequest::Confirm)) => {
                // Still running, so that the lease is given up with the right ending.
                self.stage = Stage::Running;
                self.refuse(now, refusal);
            }
            StoreReply::Refused(refusal) => self.refuse(now, refusal),
        }
    }

    /// Waits for somebody else's run for as long as an attempt of our own could take.
    fn join(&mut self, now: Instant, otherwise: Refusal) {
        let joined = *self.joined.get_or_insert(now);
        let timeout = self.recovery.plan.policy.timeout().map(|timeout| after(joined, timeout));
        let end = self.patience.or(earlier(timeout, self.recovery.ends()));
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
        // If an earlier run is in doubt, the caller must hear that. "Not sent" would invite another try.
        let was_in_doubt = self.recovery.in_doubt || (self.subject().is_some() && matches!(self.stage, Stage::Over));
        self.recovery.in_doubt = was_in_doubt || why == GaveUp::Unsettled;
        if !(was_in_doubt && why == GaveUp::Unrecorded) {
            self.refusal = Some(refusal);
        }
        self.recovery.now = now;
        self.recovery.give_up(why);
    }
}
