//! Plans, and the gates of their targets.

use napi::Result;
use napi::bindgen_prelude::ClassInstance;
use napi_derive::napi;
use serde::Deserialize;
use undaunted::Prices;
use undaunted_bridge::{self as bridge, Target};

use crate::convert::{invalid, parse};
use crate::ledger::Store;
use crate::policy::Policy;

#[derive(Deserialize)]
struct Recipe {
    name: String,
    prices: Option<Prices>,
}

/// What a target's callers share.
#[napi]
pub struct Gate {
    inner: bridge::Gate,
}

#[napi]
impl Gate {
    /// The gate of this name, or a new one.
    #[napi(constructor)]
    pub fn new(name: Option<String>) -> Self {
        Self { inner: bridge::Gate::new(name) }
    }
}

/// An operation: what stays the same from one of its calls to the next.
#[napi]
pub struct Plan {
    pub(crate) inner: bridge::Plan,
}

#[napi]
impl Plan {
    /// A plan over `targets`, a JSON list, whose `gates` are shared through any `fleet`.
    #[napi(constructor)]
    pub fn new(
        options: String,
        policy: &Policy,
        targets: String,
        gates: Vec<Option<ClassInstance<'_, Gate>>>,
        fleet: Option<&Store>,
    ) -> Result<Self> {
        // Not on loading, since the command has a log of its own.
        bridge::log::start();
        let gates = gates.iter().map(|gate| gate.as_ref().map(|gate| gate.inner.clone()));
        let recipes = parse::<Vec<Recipe>>(&targets)?.into_iter().zip(gates);
        let targets = recipes.map(|(Recipe { name, prices }, gate)| Target { name, gate, prices }).collect();
        let fleet = fleet.map(|store| store.inner.clone());
        Ok(Self { inner: bridge::Plan::new(parse(&options)?, &policy.inner, targets, fleet).map_err(invalid)? })
    }
}

/// Forgets all that every gate has learnt. While `is_isolated`, no gate is shared through a store.
#[napi]
pub fn isolate_gates(is_isolated: bool) {
    bridge::isolate_gates(is_isolated);
}
