//! Gates and plans.

use pyo3::prelude::*;
use undaunted::Prices;
use undaunted_bridge::{self as bridge, Target};

use crate::convert::{from_json, invalid};
use crate::ledger::Store;
use crate::policy::Policy;

#[pyclass(frozen, module = "undaunted._native")]
pub(crate) struct Gate(bridge::Gate);

#[pymethods]
impl Gate {
    #[new]
    fn new(name: Option<String>) -> Self {
        Self(bridge::Gate::new(name))
    }
}

#[pyfunction]
pub(crate) fn model_gate_name(origin: &str, model: &str, keys: Vec<String>) -> String {
    undaunted::gate::model_gate_name(origin, model, &keys)
}

#[pyfunction]
pub(crate) fn isolate_gates(on: bool) {
    bridge::isolate_gates(on);
}

#[pyfunction]
pub(crate) fn after_fork() {
    bridge::after_fork();
}

/// A target's name, its gate, and its prices for input, output and cached input.
type Recipe = (String, Option<Py<Gate>>, Option<(f64, f64, Option<f64>)>);

#[pyclass(frozen, module = "undaunted._native")]
pub(crate) struct Plan(pub(crate) bridge::Plan);

#[pymethods]
impl Plan {
    #[new]
    fn new(
        options: &str,
        policy: &Policy,
        targets: Vec<Recipe>,
        delay: Option<Py<PyAny>>,
        fleet: Option<&Store>,
    ) -> PyResult<Self> {
        // Not on import, since the command has a log of its own.
        bridge::log::start();
        let (targets, fleet) = (targets.into_iter().map(target).collect(), fleet.map(|store| store.0.clone()));
        let plan = bridge::Plan::new(from_json(options)?, &policy.0, targets, fleet).map_err(invalid)?;
        Ok(Self(match delay {
            Some(delay) => plan.with_delay(move |retry| Python::attach(|py| ask_delay(delay.bind(py), retry))),
            None => plan,
        }))
    }

    fn may_hedge(&self) -> bool {
        self.0.may_hedge()
    }

    fn has_timers(&self) -> bool {
        self.0.has_timers()
    }
}

fn target((name, gate, prices): Recipe) -> Target {
    let prices = prices.map(|(input, output, cached_input)| {
        Prices::per_million(input, output).with_cached_input(cached_input.unwrap_or(input))
    });
    Target { name, gate: gate.map(|gate| gate.get().0.clone()), prices }
}

fn ask_delay(delay: &Bound<'_, PyAny>, retry: u32) -> f64 {
    delay.call1((retry,)).and_then(|seconds| seconds.extract()).unwrap_or_else(|error| {
        error.write_unraisable(delay.py(), Some(delay));
        0.0
    })
}
