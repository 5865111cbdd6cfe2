//! Policies, whose settings come and go as JSON.

use pyo3::prelude::*;
use undaunted_bridge as bridge;

use crate::convert::{from_json, invalid, to_json};

#[pyclass(frozen, module = "undaunted._native")]
pub(crate) struct Policy(pub(crate) bridge::Policy);

#[pymethods]
impl Policy {
    #[new]
    fn new(for_models: bool) -> Self {
        Self(bridge::Policy::preset(for_models))
    }

    fn replace(&self, settings: &str) -> PyResult<Self> {
        self.0.with(from_json(settings)?).map(Self).map_err(invalid)
    }

    fn chosen(&self) -> String {
        self.0.chosen().to_string()
    }

    fn effective(&self) -> String {
        self.0.effective().to_string()
    }

    fn delay(&self, retry: u32) -> f64 {
        self.0.delay(retry)
    }
}

#[pyfunction]
pub(crate) fn settings_from_env(prefix: &str) -> PyResult<String> {
    bridge::Policy::settings_from_env(prefix).map(to_json).map_err(invalid)
}

#[pyfunction]
pub(crate) fn seconds(text: &str) -> PyResult<Option<f64>> {
    bridge::seconds(text).map_err(invalid)
}
