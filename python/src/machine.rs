//! The state machine of one call. Each method is the bridge's of the same name.

use std::sync::{Mutex, PoisonError};

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use undaunted::Usage;
use undaunted::spans::Description;
use undaunted_bridge::{Call, CallOptions, Order, Step};

use crate::convert::{from_json, from_name, invalid, to_json};
use crate::ledger::Write;
use crate::logging::flush_log;
use crate::plan::Plan;
use crate::wake;

type OrderTuple = (usize, u32, Option<f64>, Option<String>);

fn tuple(Order { target, number, timeout, key }: Order) -> OrderTuple {
    (target, number, timeout, key)
}

#[pyclass(frozen, module = "undaunted._native")]
pub(crate) struct Machine(Mutex<Call>);

impl Machine {
    pub(crate) fn with<T>(&self, py: Python<'_>, act: impl FnOnce(&mut Call) -> T) -> PyResult<T> {
        // A waker runs Python code, so the holder of this lock may be waiting for the GIL.
        let result = act(&mut self.0.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner));
        flush_log(py).map(|()| result)
    }
}

#[pymethods]
impl Machine {
    #[new]
    #[pyo3(signature = (plan, repairs = false, write = None, verifies = false, tokens = 0))]
    fn new(plan: &Plan, repairs: bool, write: Option<&Write>, verifies: bool, tokens: u64) -> Self {
        let write = write.map(|Write { store, write }| (store, write.clone()));
        Self(Mutex::new(Call::new(&plan.0, CallOptions { repairs, write, verifies, tokens })))
    }

    fn begin(&self, py: Python<'_>) -> PyResult<Option<OrderTuple>> {
        self.with(py, |call| call.begin().map(tuple))
    }

    /// The next step's name, and its details.
    fn poll(&self, py: Python<'_>, wake: Py<PyAny>) -> PyResult<Py<PyAny>> {
        match self.with(py, |call| call.poll(wake::waker(wake)))? {
            Step::Attempt(order) => ("attempt", tuple(order)).into_py_any(py),
            Step::Abandon { number, timed_out, grace } => ("abandon", (number, timed_out, grace)).into_py_any(py),
            Step::Wait { seconds } => ("wait", seconds).into_py_any(py),
            Step::Retrying { attempt, target, next_target, failure, wait } => {
                ("retrying", (attempt, target, next_target, to_json(failure), wait)).into_py_any(py)
            }
            Step::Repair { target, is_too_long } => ("repair", (target, is_too_long)).into_py_any(py),
            Step::Verify { key, seconds } => ("verify", (key, seconds)).into_py_any(py),
            Step::Finish { winner } => ("finish", winner).into_py_any(py),
        }
    }

    fn time_left(&self, py: Python<'_>) -> PyResult<f64> {
        self.with(py, |call| call.time_left().unwrap_or(f64::INFINITY))
    }

    fn skip_wait(&self, py: Python<'_>, for_everyone: bool) -> PyResult<bool> {
        self.with(py, |call| call.skip_wait(for_everyone))?.map_err(invalid)
    }

    fn signal(&self, py: Python<'_>, number: u32, signal: &str) -> PyResult<bool> {
        let signal = from_name(signal)?;
        self.with(py, |call| call.signal(number, signal))
    }

    fn changed(&self, py: Python<'_>, number: u32, words: String) -> PyResult<()> {
        self.with(py, |call| call.changed(number, words))
    }

    fn headers(&self, py: Python<'_>, number: u32, headers: Vec<(String, String)>) -> PyResult<()> {
        self.with(py, |call| call.headers(number, &headers))
    }

    fn usage(&self, py: Python<'_>, number: u32, input: u64, output: u64, cached: u64) -> PyResult<()> {
        self.with(py, |call| call.usage(number, Usage::new(input, output).with_cached(cached)))
    }

    #[pyo3(signature = (number, result = None))]
    fn succeed(&self, py: Python<'_>, number: u32, result: Option<String>) -> PyResult<()> {
        self.with(py, |call| call.succeed(number, result))
    }

    fn fail(&self, py: Python<'_>, number: u32, error: &str) -> PyResult<bool> {
        let error = from_json(error)?;
        self.with(py, |call| call.fail(number, error))
    }

    fn suspend(&self, py: Python<'_>, number: u32, call_id: Option<&str>) -> PyResult<()> {
        self.with(py, |call| call.suspend(number, call_id))
    }

    fn leave_running(&self, py: Python<'_>, number: u32) -> PyResult<Option<f64>> {
        self.with(py, |call| call.leave_running(number))
    }

    fn forget(&self, py: Python<'_>, number: u32) -> PyResult<()> {
        self.with(py, |call| call.forget(number))
    }

    fn cancel(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, Call::cancel)
    }

    fn repaired(&self, py: Python<'_>, changed: bool) -> PyResult<()> {
        self.with(py, |call| call.repaired(changed))
    }

    fn verdict(&self, py: Python<'_>, happened: Option<bool>, result: Option<String>) -> PyResult<()> {
        self.with(py, |call| call.verdict(happened, result))
    }

    fn try_again(&self, py: Python<'_>) -> PyResult<bool> {
        self.with(py, Call::try_again)
    }

    fn taught(&self, py: Python<'_>, error: &str) -> PyResult<Option<String>> {
        self.with(py, |call| call.taught(error).map(to_json))
    }

    /// The report as JSON, its summary, and its table.
    fn report(&self, py: Python<'_>) -> PyResult<(String, String, String)> {
        let report = self.with(py, |call| call.report())?;
        Ok((to_json(&report), report.summary(), report.to_string()))
    }

    fn spans(&self, py: Python<'_>, description: &str) -> PyResult<String> {
        let description: Description = from_json(description)?;
        Ok(to_json(description.spans(&self.with(py, |call| call.report())?)))
    }

    fn leading_target(&self, py: Python<'_>) -> PyResult<Option<usize>> {
        self.with(py, |call| call.leading_target())
    }

    fn for_model(&self, py: Python<'_>, cause: Option<&str>) -> PyResult<String> {
        self.with(py, |call| call.for_model(cause))
    }

    fn write_id(&self, py: Python<'_>) -> PyResult<Option<String>> {
        self.with(py, |call| call.report().write.map(|write| write.id))
    }

    /// The stored result, if it was kept, and whether it is an error.
    fn replay(&self, py: Python<'_>) -> PyResult<Option<(Option<String>, bool)>> {
        self.with(py, |call| call.replay().map(|receipt| (receipt.result().map(str::to_owned), receipt.is_error())))
    }

    /// The ledger's refusal, as JSON and as text.
    fn refusal(&self, py: Python<'_>) -> PyResult<Option<(String, String)>> {
        self.with(py, |call| call.refusal().map(|refusal| (to_json(refusal), refusal.to_string())))
    }
}
