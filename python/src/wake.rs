//! Lets a gate or a store wake a Python caller.

use std::sync::Arc;
use std::task::{Wake, Waker};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

struct Callback(Py<PyAny>);

impl Wake for Callback {
    /// Gates and stores release their locks before they wake, so waiting for the GIL cannot deadlock.
    fn wake(self: Arc<Self>) {
        Python::try_attach(|py| {
            // A `RuntimeError` means that the waiter has been woken already, or that its loop is closed.
            if let Err(error) = self.0.call0(py)
                && !error.is_instance_of::<PyRuntimeError>(py)
            {
                error.write_unraisable(py, None);
            }
        });
    }
}

pub(crate) fn waker(callback: Py<PyAny>) -> Waker {
    Arc::new(Callback(callback)).into()
}
