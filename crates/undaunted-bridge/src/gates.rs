//! Which gate a target has, in this process or through a store.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use undaunted::gate::Gates;
use undaunted::store::Store;

use crate::clock::Clock;
use crate::fork::{self, PerFork};

static NAMED: PerFork<Gates> = PerFork::new();
static IS_ISOLATED: AtomicBool = AtomicBool::new(false);

/// Forgets all that every gate has learnt. While `is_isolated`, no gate is shared through a store.
pub fn isolate_gates(is_isolated: bool) {
    IS_ISOLATED.store(is_isolated, Ordering::Relaxed);
    Clock::reset();
    fork::renew();
}

/// All the gates that have names: those shared through `fleet`, or else this process's own.
pub fn named_gates(fleet: Option<&Store>) -> Gates {
    fleet.filter(|_| !IS_ISOLATED.load(Ordering::Relaxed)).map_or_else(|| NAMED.get(Gates::new), Store::gates)
}

/// The gate that everyone with this name shares, or with no name a private one. A clone is the same gate.
#[derive(Clone)]
pub struct Gate {
    name: Option<String>,
    private: Arc<PerFork<undaunted::Gate>>,
}

impl Gate {
    /// The gate of this name, or a new one.
    pub fn new(name: Option<String>) -> Self {
        Self { name, private: Arc::new(PerFork::new()) }
    }

    pub(crate) fn get(&self, target: &str, fleet: Option<&Store>) -> undaunted::Gate {
        match (fleet.filter(|_| !IS_ISOLATED.load(Ordering::Relaxed)), &self.name) {
            // Other processes know a target only by its name.
            (Some(fleet), name) => fleet.gates().get(name.as_deref().unwrap_or(target)),
            (None, Some(name)) => NAMED.get(Gates::new).get(name),
            (None, None) => self.private.get(|| undaunted::Gate::new(target)),
        }
    }
}
