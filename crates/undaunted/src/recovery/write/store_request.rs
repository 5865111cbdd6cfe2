//! What is asked of the store, and what it may reply.

use crate::ledger::{Ending, Receipt, Refusal, Resolution, UnknownWrite};

/// What is needed of the store.
#[derive(Debug, Clone)]
pub(crate) enum StoreRequest {
    Claim,
    /// Check that the lease still holds.
    Confirm,
    /// Apply a finding, in the name of the hook that made it.
    Settle(Box<UnknownWrite>, Resolution, &'static str),
    /// Give the lease up, with this ending. With none, an attempt is still running, and records its own ending.
    Record(Option<Ending>),
}

#[derive(Debug)]
pub(crate) enum StoreReply {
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
