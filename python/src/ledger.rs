//! Stores, and what a write needs in order to be recorded in one.

use std::ffi::OsString;
use std::time::Duration;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use undaunted::executor;
use undaunted::ledger::{self, Receipt, Resolution};
use undaunted::store;

use crate::invalid;

/// Python cannot tell a resumed call from a repeat, so without a call id any repeat continues a
/// suspended write.
pub(crate) const ANY_REPEAT: &str = "any repeat";

/// `None` is a result that could not be kept.
pub(crate) fn receipt(result: Option<String>) -> Receipt {
    result.map_or_else(Receipt::without_result, Receipt::new)
}

#[pyclass(frozen, weakref, module = "undaunted._native")]
pub(crate) struct Store(pub(crate) store::Store);

#[pymethods]
impl Store {
    #[new]
    fn new(location: Option<OsString>) -> PyResult<Self> {
        location.map_or_else(|| Ok(store::Store::default()), store::Store::lazy).map(Self).map_err(invalid)
    }

    fn resolve_as_happened(&self, py: Python<'_>, id: &str, result: Option<String>) -> PyResult<()> {
        let resolved = py.detach(|| self.0.resolve(id, Resolution::Happened(receipt(result))));
        resolved.map(drop).map_err(|error| PyOSError::new_err(error.to_string()))
    }

    fn flush(&self, py: Python<'_>) {
        py.detach(|| self.0.flush());
    }
}

#[pyclass(frozen, module = "undaunted._native")]
pub(crate) struct Write {
    pub(crate) store: store::Store,
    pub(crate) write: ledger::Write,
}

#[pymethods]
impl Write {
    #[new]
    fn new(
        store: &Store,
        operation: &str,
        arguments: &str,
        key: Option<&str>,
        scope: &str,
        call_id: Option<&str>,
        unknown_hold: Option<f64>,
    ) -> PyResult<Self> {
        let arguments = serde_json::from_str(arguments).map_err(invalid)?;
        let mut write = ledger::Write::new(operation, &arguments).with_scope(scope);
        if let Some(key) = key {
            write = write.with_key(key);
        }
        if let Some(hold) = unknown_hold {
            write = write.with_unknown_hold(Duration::try_from_secs_f64(hold).map_err(invalid)?);
        }
        write = match call_id {
            Some(id) => write.with_call_id(id),
            None => write.continuing(ANY_REPEAT),
        };
        Ok(Self { store: store.0.clone(), write })
    }
}

/// A write that its caller has stopped waiting for.
#[pyclass(module = "undaunted._native")]
pub(crate) struct Late {
    late: Option<executor::Late>,
    #[pyo3(get)]
    grace: f64,
}

impl From<executor::Late> for Late {
    fn from(late: executor::Late) -> Self {
        Self { grace: late.grace().as_secs_f64(), late: Some(late) }
    }
}

#[pymethods]
impl Late {
    fn succeed(&mut self, result: Option<String>) {
        if let Some(late) = self.late.take() {
            late.handle_success(receipt(result));
        }
    }

    fn fail(&mut self, failure: &str, error: &str) -> PyResult<()> {
        if let Some(late) = self.late.take() {
            late.handle_failure(&serde_json::from_str(failure).map_err(invalid)?, error);
        }
        Ok(())
    }

    /// Leaves the outcome unknown.
    fn give_up(&mut self) {
        self.late = None;
    }
}
