//! A forked child has none of its parent's other threads, so their places at a gate would never be
//! given back. It starts with new gates instead.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

static FORKS: AtomicU64 = AtomicU64::new(0);
static RENEWALS: AtomicU64 = AtomicU64::new(0);

/// To be called in a forked child, before anything else here.
///
/// No other thread may be making a [`Call`](crate::Call) at the fork, which an interpreter's own lock ensures.
pub fn after_fork() {
    FORKS.fetch_add(1, Ordering::Relaxed);
}

/// Has every [`PerFork`] value made again.
pub(crate) fn renew() {
    RENEWALS.fetch_add(1, Ordering::Relaxed);
}

/// A value that is made when first needed, and again in each forked child.
pub(crate) struct PerFork<T>(Mutex<Option<Made<T>>>);

struct Made<T> {
    forks: u64,
    renewals: u64,
    value: T,
}

impl<T: Clone> PerFork<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub(crate) fn get(&self, make: impl FnOnce() -> T) -> T {
        let (forks, renewals) = (FORKS.load(Ordering::Relaxed), RENEWALS.load(Ordering::Relaxed));
        let mut slot = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // Dropping it could wake the parent's waiters, or wait for the parent's threads.
        std::mem::forget(slot.take_if(|made| made.forks != forks));
        slot.take_if(|made| made.renewals != renewals);
        slot.get_or_insert_with(|| Made { forks, renewals, value: make() }).value.clone()
    }
}
