//! Gates and plans, kept as recipes so that a forked child can make its own.

use std::sync::Arc;
use std::time::Duration;

use pyo3::prelude::*;
use undaunted::gate::Gates;
use undaunted::{Effect, Prices, Target, store};

use crate::fork::PerFork;
use crate::ledger::Store;
use crate::policy::Policy;
use crate::{invalid, logging};

static NAMED: PerFork<Gates> = PerFork::new();

/// The gate that everyone with this name shares, or with no name a private one.
#[pyclass(frozen, module = "undaunted._native")]
pub(crate) struct Gate {
    name: Option<String>,
    private: PerFork<undaunted::Gate>,
}

#[pymethods]
impl Gate {
    #[new]
    fn new(name: Option<String>) -> Self {
        Self { name, private: PerFork::new() }
    }
}

impl Gate {
    fn get(&self, py: Python<'_>, target: &str, fleet: Option<&store::Store>) -> undaunted::Gate {
        match (fleet, &self.name) {
            // Other processes know a target only by its name.
            (Some(fleet), name) => fleet.gates().get(name.as_deref().unwrap_or(target)),
            (None, Some(name)) => NAMED.get(py, Gates::new).get(name),
            (None, None) => self.private.get(py, || undaunted::Gate::new(target)),
        }
    }
}

/// A target's name, its gate, and its prices for input, output and cached input.
type Recipe = (String, Option<Py<Gate>>, Option<(f64, f64, Option<f64>)>);

#[pyclass(frozen, module = "undaunted._native")]
pub(crate) struct Plan {
    ungated: undaunted::Plan,
    gates: Vec<Option<Py<Gate>>>,
    /// The store through which its gates are shared.
    fleet: Option<store::Store>,
    gated: PerFork<Arc<undaunted::Plan>>,
}

#[pymethods]
impl Plan {
    #[new]
    #[expect(clippy::too_many_arguments, reason = "Python's side has keywords")]
    fn new(
        name: &str,
        policy: &Policy,
        targets: Vec<Recipe>,
        effect: &str,
        deduplicated: bool,
        streaming: bool,
        delay: Option<Py<PyAny>>,
        fleet: Option<&Store>,
    ) -> PyResult<Self> {
        logging::start();
        if targets.is_empty() {
            return Err(invalid(format_args!("`{name}` needs at least one target")));
        }
        let effect = match effect {
            "safe" => Effect::Safe,
            "write" => Effect::Write,
            "single_request" => Effect::SingleRequestWrite,
            _ => return Err(invalid(format_args!("`{effect}` is not an effect"))),
        };
        let (targets, gates): (Vec<_>, _) = targets
            .into_iter()
            .map(|(name, gate, prices)| (Target::ungated(name).with_prices(prices.map(per_million)), gate))
            .unzip();
        let mut plan = undaunted::Plan::over(name, policy.0.clone(), targets).with_effect(effect);
        if deduplicated {
            plan = plan.deduplicated();
        }
        if streaming {
            plan = plan.streaming();
        }
        if let Some(delay) = delay {
            plan = plan.with_delay(move |_, retry| Python::attach(|py| ask_delay(delay.bind(py), retry)));
        }
        Ok(Self { ungated: plan, gates, fleet: fleet.map(|store| store.0.clone()), gated: PerFork::new() })
    }
}

impl Plan {
    pub(crate) fn get(&self, py: Python<'_>) -> Arc<undaunted::Plan> {
        self.gated.get(py, || {
            let targets = self.ungated.targets().iter().zip(&self.gates).map(|(target, gate)| match gate {
                Some(gate) => target.clone().with_gate(gate.get().get(py, target.name(), self.fleet.as_ref())),
                None => target.clone(),
            });
            Arc::new(self.ungated.clone().with_targets(targets))
        })
    }
}

fn per_million((input, output, cached_input): (f64, f64, Option<f64>)) -> Prices {
    Prices::per_million(input, output).with_cached_input(cached_input.unwrap_or(input))
}

fn ask_delay(delay: &Bound<'_, PyAny>, retry: u32) -> Duration {
    let seconds = delay.call1((retry,)).and_then(|seconds| seconds.extract::<f64>()).unwrap_or_else(|error| {
        error.write_unraisable(delay.py(), Some(delay));
        0.0
    });
    Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX)
}
