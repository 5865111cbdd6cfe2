//! Hands the engine's log to Python's logger "undaunted".

use pyo3::prelude::*;
use undaunted_bridge::log::{self, Level};

#[pyfunction]
pub(crate) fn flush_log(py: Python<'_>) -> PyResult<()> {
    for (level, line) in log::take() {
        let level = match level {
            Level::ERROR => 40,
            Level::WARN => 30,
            Level::INFO => 20,
            _ => 10,
        };
        py.import("logging")?.call_method1("getLogger", ("undaunted",))?.call_method1("log", (level, line))?;
    }
    Ok(())
}

#[pyfunction]
pub(crate) fn printable(text: &str) -> String {
    undaunted::text::printable(text).into_owned()
}
