//! Stores, and what a write needs in order to be recorded in one.

use std::ffi::OsString;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use serde_json::{Value, json};
use undaunted::store;
use undaunted_bridge::ledger::{self, LedgerError, WriteOptions};

use crate::convert::{from_json, invalid};

#[pyclass(frozen, weakref, module = "undaunted._native")]
pub(crate) struct Store(pub(crate) store::Store);

#[pymethods]
impl Store {
    #[new]
    fn new(location: Option<OsString>) -> PyResult<Self> {
        location.map_or_else(|| Ok(store::Store::default()), store::Store::lazy).map(Self).map_err(invalid)
    }

    fn pending(&self, py: Python<'_>) -> PyResult<String> {
        answer(py.detach(|| ledger::pending(&self.0)))
    }

    fn settle(&self, py: Python<'_>, settlement: &str) -> PyResult<String> {
        let settlement = from_json(settlement)?;
        answer(py.detach(|| ledger::settle(&self.0, settlement)))
    }

    fn resolve_as_happened(&self, py: Python<'_>, id: &str, result: Option<String>) -> PyResult<()> {
        let settlement = json!({"id": id, "happened": true, "result": result, "by": "on_failure"});
        let settlement = serde_json::from_value(settlement).map_err(invalid)?;
        py.detach(|| ledger::settle(&self.0, settlement)).map(drop).map_err(|error| PyOSError::new_err(error.message))
    }

    fn flush(&self, py: Python<'_>) {
        py.detach(|| self.0.flush());
    }
}

/// JSON with the `value`, or with the `reason` and `message` from which Python makes an exception of its own.
fn answer(result: Result<Value, LedgerError>) -> PyResult<String> {
    match result {
        Ok(value) => Ok(json!({"value": value}).to_string()),
        Err(LedgerError { reason: "unusable", message, .. }) => Err(PyOSError::new_err(message)),
        Err(LedgerError { reason, message, .. }) => Ok(json!({"reason": reason, "message": message}).to_string()),
    }
}

#[pyclass(frozen, module = "undaunted._native")]
pub(crate) struct Write {
    pub(crate) store: store::Store,
    pub(crate) write: undaunted::ledger::Write,
}

#[pymethods]
impl Write {
    #[new]
    fn new(store: &Store, description: &str) -> PyResult<Self> {
        let options: WriteOptions = from_json(description)?;
        Ok(Self { store: store.0.clone(), write: options.into_write().map_err(invalid)? })
    }
}
