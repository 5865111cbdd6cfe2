//! A forked child has none of its parent's threads, so it can use nothing that those may have been changing.

use std::sync::{Arc, Mutex};

use crate::sync::lock;

/// A value that is made when first needed, and again in each forked child.
///
/// Only the host's threads use it, and its interpreter lets none of them fork while another is in here.
pub(super) struct PerProcess<T>(Mutex<Option<(u32, Arc<T>)>>);

impl<T> PerProcess<T> {
    pub(super) const fn new() -> Self {
        Self(Mutex::new(None))
    }

    pub(super) fn get<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
        self.forget_inherited();
        let mut slot = lock(&self.0);
        match &*slot {
            Some((_, value)) => Ok(value.clone()),
            None => Ok(slot.insert((std::process::id(), Arc::new(make()?))).1.clone()),
        }
    }

    /// Dropping the parent's value could wait for the parent's threads.
    fn forget_inherited(&self) {
        std::mem::forget(lock(&self.0).take_if(|(maker, _)| *maker != std::process::id()));
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        self.forget_inherited();
    }
}
