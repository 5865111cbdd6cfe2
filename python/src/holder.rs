//! The stream holder. Chunks are described to it in JSON.

use pyo3::prelude::*;
use undaunted_bridge::{self as bridge, Call, Signal, Verdict};

use crate::convert::{from_json, from_name, to_json, to_name};
use crate::machine::Machine;

/// A verdict's name, its failure if it has one, and the names of the signals.
type Answer = (&'static str, String, Vec<String>);

#[pyclass(module = "undaunted._native")]
pub(crate) struct Holder(bridge::Holder);

#[pymethods]
impl Holder {
    #[new]
    fn new(py: Python<'_>, hold: &str, needs_finish: bool, machine: Option<&Machine>) -> PyResult<Self> {
        let hold = from_name(hold)?;
        within(py, machine, |call| Self(bridge::Holder::new(hold, needs_finish, call)))
    }

    fn push(&mut self, chunk: &str) -> PyResult<Answer> {
        Ok(answer(self.0.push(&from_json(chunk)?)))
    }

    fn end(&mut self, broke: Option<&str>) -> PyResult<Answer> {
        Ok(answer(self.0.end(broke.map(from_json).transpose()?)))
    }
}

#[pyfunction]
pub(crate) fn judge_answer(py: Python<'_>, answer: &str, machine: Option<&Machine>) -> PyResult<Option<String>> {
    let answer = from_json(answer)?;
    within(py, machine, |call| bridge::Holder::judge(&answer, call).map(to_json))
}

fn within<T>(py: Python<'_>, machine: Option<&Machine>, act: impl FnOnce(Option<&Call>) -> T) -> PyResult<T> {
    match machine {
        Some(machine) => machine.with(py, |call| act(Some(call))),
        None => Ok(act(None)),
    }
}

fn answer((verdict, signals): (Verdict, Vec<Signal>)) -> Answer {
    let (name, failure) = match verdict {
        Verdict::Hold => ("hold", String::new()),
        Verdict::Release(remark) => ("release", remark.map(to_json).unwrap_or_default()),
        Verdict::Doubtful(failure) => ("doubtful", to_json(failure)),
        Verdict::Broken(failure) => ("broken", to_json(failure)),
    };
    (name, failure, signals.into_iter().map(to_name).collect())
}
