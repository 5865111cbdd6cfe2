//! Gates by name, for fronts that meet their targets as they go.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::{Courier, Gate, GateStatus};
use crate::sync::lock;

/// Past this many, the gates that were least lately asked for are forgotten, unless they are in use.
const MOST_GATES: usize = 4096;

/// A bounded set of gates, each made when its name is first asked for. A clone is the same set.
#[derive(Debug, Clone, Default)]
pub struct Gates(Arc<Mutex<Registry>>);

#[derive(Debug, Default)]
struct Registry {
    /// Each gate, and the count of look-ups when it was last asked for.
    gates: HashMap<Arc<str>, (Gate, u64)>,
    look_ups: u64,
    sweep_above: usize,
    courier: Option<Courier>,
}

impl Gates {
    /// An empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty set whose gates give `tell` their name when they have news for a fleet.
    pub(crate) fn reporting_to(tell: Arc<dyn Fn(&str) + Send + Sync>) -> Self {
        Self(Arc::new(Mutex::new(Registry { courier: Some(Courier(tell)), ..Registry::default() })))
    }

    /// Gives this set for as long as anyone else keeps it.
    pub(crate) fn downgrade(&self) -> impl Fn() -> Option<Self> + use<> {
        let registry = Arc::downgrade(&self.0);
        move || registry.upgrade().map(Self)
    }

    /// The gate of this name. Names are logged, so keep keys out of them.
    pub fn get(&self, name: &str) -> Gate {
        let mut registry = lock(&self.0);
        registry.look_ups += 1;
        let look_ups = registry.look_ups;
        if let Some((gate, used)) = registry.gates.get_mut(name) {
            *used = look_ups;
            return gate.clone();
        }
        if registry.gates.len() >= registry.sweep_above.max(MOST_GATES) {
            registry.sweep();
        }
        let gate = Gate::with_courier(name.into(), registry.courier.clone());
        registry.gates.insert(gate.0.name.clone(), (gate.clone(), look_ups));
        gate
    }

    /// Each gate's name and status, in order of name.
    pub fn statuses(&self, now: Instant) -> Vec<(String, GateStatus)> {
        let mut statuses: Vec<_> = self.all().iter().map(|gate| (gate.name().to_owned(), gate.status(now))).collect();
        statuses.sort_by(|a, b| a.0.cmp(&b.0));
        statuses
    }

    pub(crate) fn all(&self) -> Vec<Gate> {
        lock(&self.0).gates.values().map(|(gate, _)| gate.clone()).collect()
    }
}

impl Registry {
    fn sweep(&mut self) {
        let mut uses: Vec<u64> = self.gates.values().map(|(_, used)| *used).collect();
        let older = uses.len() - MOST_GATES / 2;
        let (_, &mut keep_from, _) = uses.select_nth_unstable(older);
        self.gates.retain(|_, (gate, used)| *used >= keep_from || Arc::strong_count(&gate.0) > 1);
        self.sweep_above = self.gates.len() * 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_names_forgets_only_idle_gates() {
        let gates = Gates::new();
        let held = gates.get("held");
        let busy = Arc::downgrade(&gates.get("busy").0);
        for name in 0..5 * MOST_GATES {
            gates.get(&name.to_string());
            gates.get("busy");
        }
        assert!(gates.all().len() <= MOST_GATES + 2);
        assert!(Arc::ptr_eq(&held.0, &gates.get("held").0));
        assert!(busy.upgrade().is_some());
    }
}
