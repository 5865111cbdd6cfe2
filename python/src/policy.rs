//! Policies, whose settings come and go as JSON under their TOML names.

use pyo3::prelude::*;
use serde_json::{Map, Value, json};
use undaunted::Settings;
use undaunted::policy::Limit;

use crate::invalid;

#[pyclass(frozen, module = "undaunted._native")]
pub(crate) struct Policy(pub(crate) undaunted::Policy);

#[pymethods]
impl Policy {
    #[new]
    fn new(for_models: bool) -> Self {
        Self(if for_models { undaunted::Policy::model() } else { undaunted::Policy::tool() })
    }

    fn replace(&self, settings: &str) -> PyResult<Self> {
        let settings: Map<String, Value> = serde_json::from_str(settings).map_err(invalid)?;
        // One at a time first, since serde's errors do not say which field they are about.
        for (name, value) in &settings {
            serde_json::from_value::<Settings>(json!({ name: value }))
                .map_err(|error| invalid(format_args!("`{name}`: {error}")))?;
        }
        let settings = serde_json::from_value(settings.into()).map_err(invalid)?;
        self.0.with(&settings).map(Self).map_err(invalid)
    }

    fn chosen(&self) -> String {
        json!(self.0.settings()).to_string()
    }

    fn effective(&self) -> String {
        json!(self.0.effective()).to_string()
    }

    fn delay(&self, retry: u32) -> f64 {
        self.0.delay(retry).as_secs_f64()
    }
}

#[pyfunction]
pub(crate) fn settings_from_env(prefix: &str) -> PyResult<String> {
    Ok(json!(Settings::from_env(prefix).map_err(invalid)?).to_string())
}

/// Reads a duration such as `200ms`, or `none`.
#[pyfunction]
pub(crate) fn seconds(text: &str) -> PyResult<Option<f64>> {
    Ok(text.parse::<Limit>().map_err(invalid)?.0.map(|span| span.as_secs_f64()))
}
