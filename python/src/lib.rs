//! The native module of the `undaunted` Python package.
//!
//! It holds the state machine and nothing that runs a user's function: Python calls, sleeps and
//! cancels. Failures, settings and reports cross as JSON, which only a call in trouble pays for.

mod dialect;
mod fork;
mod ledger;
mod logging;
mod machine;
mod plan;
mod policy;
mod wake;

use std::fmt::Display;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

fn invalid(error: impl Display) -> PyErr {
    PyValueError::new_err(error.to_string())
}

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        dialect::{advice, classify_code, classify_error, classify_response, keep_history, usual_action},
        fork::after_fork,
        ledger::{Late, Store, Write},
        logging::flush_log,
        machine::Machine,
        plan::{Gate, Plan},
        policy::{Policy, seconds, settings_from_env},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `undaunted` command, and returns its exit code.
    #[pyfunction]
    fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| undaunted_cli::main(arguments))
    }
}
