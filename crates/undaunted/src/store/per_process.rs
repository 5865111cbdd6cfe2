//! State that a forked child must not share with its parent.
//!
//! A child inherits connections that the parent still uses, and locks held by threads that it does
//! not have. So it gets a value of its own, and finds that without taking any lock.

use std::sync::OnceLock;

pub(super) struct PerProcess<T>(OnceLock<Box<Generation<T>>>);

struct Generation<T> {
    pid: u32,
    value: T,
    child: PerProcess<T>,
}

impl<T> PerProcess<T> {
    pub(super) const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub(super) fn get_or_init(&self, init: impl Fn() -> T) -> &T {
        let pid = std::process::id();
        let generation = self.0.get_or_init(|| Box::new(Generation { pid, value: init(), child: Self::new() }));
        if generation.pid == pid { &generation.value } else { generation.child.get_or_init(init) }
    }

    /// The values of the processes that this one was forked from.
    #[cfg(feature = "sqlite")]
    pub(super) fn inherited(&self) -> impl Iterator<Item = &T> {
        std::iter::successors(self.0.get(), |generation| generation.child.0.get())
            .filter(|generation| generation.pid != std::process::id())
            .map(|generation| &generation.value)
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        if let Some(generation) = self.0.take()
            && generation.pid != std::process::id()
        {
            // Cleaning up is for the process that owns it.
            std::mem::forget(generation.value);
        }
    }
}
