//! Gates by name, for fronts that meet their targets as they go.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use hashlink::LinkedHashMap;

use super::handle::{FleetNotifier, Gate};
use super::status::GateStatus;
use super::steering::{Broadcast, Steering};
use crate::sync::lock;

/// Past this many, the gates that were least lately asked for are forgotten, unless they are in use.
const MOST_GATES: usize = 4096;

/// A bounded set of gates, each made when its name is first asked for. A clone is the same set.
#[derive(Debug, Clone, Default)]
pub struct Gates(Arc<Mutex<Registry>>);

#[derive(Debug, Default)]
struct Registry {
    /// The least lately asked for comes first.
    gates: LinkedHashMap<Arc<str>, Gate>,
    notifier: Option<FleetNotifier>,
    steering: Steering,
}

impl Gates {
    /// An empty set.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty set whose gates give `tell` their name when they have news for a fleet, and whose orders go
    /// to that by `broadcast`.
    pub(crate) fn reporting_to(tell: Arc<dyn Fn(&str) + Send + Sync>, broadcast: Broadcast) -> Self {
        let steering = Steering { broadcast: Some(broadcast), ..Steering::default() };
        Self(Arc::new(Mutex::new(Registry { notifier: Some(FleetNotifier(tell)), steering, ..Registry::default() })))
    }

    /// Gives this set for as long as anyone else keeps it.
    pub(crate) fn downgrade(&self) -> impl Fn() -> Option<Self> + use<> {
        let registry = Arc::downgrade(&self.0);
        move || registry.upgrade().map(Self)
    }

    /// The gate of this name. Names are logged, so keep keys out of them.
    pub fn get(&self, name: &str) -> Gate {
        let mut registry = lock(&self.0);
        if let Some(gate) = registry.gates.to_back(name) {
            return gate.clone();
        }
        registry.make_room();
        let name = Arc::<str>::from(name);
        let gate = Gate::with_notifier(name.clone(), registry.notifier.clone());
        if registry.steering.is_out(&name) {
            // Nobody else has the gate yet, so there is nobody to tell.
            gate.change(|state| state.is_out_of_service = true);
        }
        registry.gates.insert(name, gate.clone());
        gate
    }

    /// Each gate's name and status, in order of name.
    pub fn statuses(&self, now: Instant) -> Vec<(String, GateStatus)> {
        let mut statuses: Vec<_> = self.all().iter().map(|gate| (gate.name().to_owned(), gate.status(now))).collect();
        statuses.sort_by(|a, b| a.0.cmp(&b.0));
        statuses
    }

    pub(super) fn steering<R>(&self, read_or_change: impl FnOnce(&mut Steering) -> R) -> R {
        read_or_change(&mut lock(&self.0).steering)
    }

    pub(crate) fn all(&self) -> Vec<Gate> {
        lock(&self.0).gates.values().cloned().collect()
    }
}

impl Registry {
    /// Looks at two for each that is added, so that the set shrinks again after a time when all were in use.
    fn make_room(&mut self) {
        for _ in 0..2 {
            if self.gates.len() >= MOST_GATES
                && let Some((name, gate)) = self.gates.pop_front().filter(|(_, gate)| gate.is_in_use())
            {
                self.gates.insert(name, gate);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_names_forgets_only_idle_gates() {
        let gates = Gates::new();
        let mark = |gate: &Gate| gate.change(|state| state.has_succeeded = true);
        let held = gates.get("held");
        [&held, &gates.get("busy"), &gates.get("idle")].into_iter().for_each(mark);
        for name in 0..5 * MOST_GATES {
            gates.get(&name.to_string());
            gates.get("busy");
        }
        assert!(gates.all().len() <= MOST_GATES + 2);
        assert_eq!(["held", "busy", "idle"].map(|name| gates.get(name).has_succeeded()), [true, true, false]);
    }
}
