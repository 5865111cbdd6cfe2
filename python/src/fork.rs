//! A forked child has none of its parent's other threads, so their places at a gate would never be
//! given back. It starts with new gates instead.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;

static GENERATION: AtomicU64 = AtomicU64::new(0);

#[pyfunction]
pub(crate) fn after_fork() {
    GENERATION.fetch_add(1, Ordering::Relaxed);
}

/// A value that is made when first needed, and again in each forked child.
pub(crate) struct PerFork<T>(Mutex<Option<(u64, T)>>);

impl<T: Clone> PerFork<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// `make` must not run Python code: the lock is safe to fork only because the GIL covers it.
    pub(crate) fn get(&self, _: Python<'_>, make: impl FnOnce() -> T) -> T {
        let generation = GENERATION.load(Ordering::Relaxed);
        let mut slot = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // Dropping it could wake the parent's waiters, or wait for the parent's threads.
        std::mem::forget(slot.take_if(|(made_in, _)| *made_in != generation));
        slot.get_or_insert_with(|| (generation, make())).1.clone()
    }
}
