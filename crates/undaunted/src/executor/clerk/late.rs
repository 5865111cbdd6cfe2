//! An attempt that outlives its caller's wait.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::failure::Failure;
use crate::ledger::{Ending, Receipt};
use crate::recovery::write::Hindsight;
use crate::store::ticket::Lease;

/// Keeps a write recorded as running after its caller has timed out or left, so that a repeat joins
/// it and gets its result. Dropping this leaves the outcome unknown. Its methods never block.
pub struct Late {
    lease: Arc<Lease>,
    hindsight: Hindsight,
    grace: Duration,
}

impl Late {
    pub(super) fn new(lease: Arc<Lease>, hindsight: Hindsight, grace: Duration) -> Self {
        Self { lease, hindsight, grace }
    }

    /// How much longer to let the attempt run before stopping it and dropping this.
    pub fn grace(&self) -> Duration {
        self.grace
    }

    /// The attempt ended the write.
    pub fn handle_success(self, receipt: Receipt) {
        self.lease.finish_later(Ending::Done(receipt));
    }

    /// The attempt failed, as for [`Clerk::handle_failure`](super::Clerk::handle_failure).
    pub fn handle_failure(self, failure: &Failure, error: impl Into<String>) {
        if let Some(ending) = self.hindsight.ending(failure, error.into()) {
            self.lease.finish_later(ending);
        }
    }
}

impl fmt::Debug for Late {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Late").field("id", &self.lease.write.id).finish_non_exhaustive()
    }
}
