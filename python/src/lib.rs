//! The native module of the `undaunted` Python package.
//!
//! It is a skin on `undaunted-bridge`, and runs no user's function: Python calls, sleeps and
//! cancels. Failures, settings and reports cross as JSON, which only a call in trouble pays for.

mod classify;
mod convert;
mod embedded;
mod holder;
mod ledger;
mod logging;
mod machine;
mod plan;
mod policy;
mod wake;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        classify::{
            advice, classify_code, classify_error, classify_response, history_faults, keep_history, no_answer,
            read_request, repair_history, usual_action,
        },
        embedded::{Engine, EngineCall},
        holder::{Holder, judge_answer},
        ledger::{Store, Write},
        logging::{flush_log, printable},
        machine::Machine,
        plan::{Gate, Plan, after_fork, isolate_gates, model_gate_name},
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
