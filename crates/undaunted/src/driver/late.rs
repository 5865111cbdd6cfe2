//! An attempt that outlives its caller's wait.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::ended::Ended;
use crate::failure::Failure;
use crate::gate::Occupancy;
use crate::ledger::{Ending, Receipt};
use crate::recovery::Signal;
use crate::recovery::write::LateEndReader;
use crate::store::handle::Lease;
use crate::time::after;

/// Keeps a write recorded as running after its caller has timed out or left, so that a repeat joins
/// it and gets its result. It keeps the write's place in `max_in_flight` too. Dropping this leaves the
/// outcome unknown. Its methods never block.
pub struct Late {
    pub(super) lease: Arc<Lease>,
    pub(super) late_end_reader: LateEndReader,
    pub(super) grace: Duration,
    /// Filled when the call stops waiting for the attempt.
    pub(super) _place: Arc<OnceLock<Occupancy>>,
    /// Progress starts the grace afresh, until this time.
    pub(super) deadline: Option<Instant>,
    pub(super) heard: Option<Instant>,
    pub(super) is_paused: bool,
}

impl Late {
    /// How much longer to let the attempt run before stopping it and dropping this.
    pub fn grace(&self) -> Duration {
        self.grace
    }

    /// The attempt ended the write.
    pub fn handle_success(self, receipt: Receipt) {
        self.lease.finish_later(Ending::Done(receipt));
    }

    /// The attempt failed, as for [`WriteRecovery::handle_failure`](super::WriteRecovery::handle_failure).
    pub fn handle_failure(self, failure: &Failure, error: impl Into<String>) {
        if let Some(ending) = self.late_end_reader.ending(failure, error.into()) {
            self.lease.finish_later(ending);
        }
    }

    /// The attempt ended. One that only stopped to ask something has nobody to ask, and settles nothing.
    pub fn handle_end<T>(self, ended: Ended<T>) {
        match &ended.failure {
            Some(failure) => self.handle_failure(failure, ended.error_text()),
            None if ended.suspension.is_some() => {}
            None => self.handle_success(ended.receipt.unwrap_or_else(Receipt::without_result)),
        }
    }

    pub(super) fn handle_signal(&mut self, now: Instant, signal: &Signal) {
        if matches!(signal, Signal::Renewed | Signal::Paused | Signal::Resumed) {
            self.is_paused = *signal == Signal::Paused || (self.is_paused && *signal != Signal::Resumed);
            self.renew(now);
        }
    }

    /// When the grace is over, as things stand. It counts from the first time of asking.
    pub(super) fn expires(&mut self, now: Instant) -> Instant {
        if self.is_paused {
            self.renew(now);
        }
        after(*self.heard.get_or_insert(now), self.grace)
    }

    fn renew(&mut self, now: Instant) {
        let heard = self.deadline.map_or(now, |deadline| deadline.min(now));
        self.heard = Some(heard.max(self.heard.unwrap_or(now)));
    }
}

impl fmt::Debug for Late {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Late").field("id", &self.lease.write.id).finish_non_exhaustive()
    }
}
