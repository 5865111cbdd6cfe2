//! The proxy's engine, for `undaunted.wrap`.

use std::borrow::Cow;
use std::time::Duration;

use bytes::Bytes;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use undaunted::store;
use undaunted_cli::embedded::{self, Client, Headers, Order, Reply, Request};

use crate::convert::{from_json, invalid, to_json, to_name};
use crate::ledger::Store;
use crate::wake::waker;

#[pyclass(frozen, module = "undaunted._native")]
pub(crate) struct Engine {
    engine: embedded::Engine,
    fleet: Option<store::Store>,
}

#[pymethods]
impl Engine {
    #[classattr]
    const MAX_BODY: usize = embedded::MAX_BODY;

    #[new]
    fn new(py: Python<'_>, options: &str, fleet: Option<&Store>) -> PyResult<Self> {
        undaunted_bridge::log::start();
        let engine = embedded::Engine::new(from_json(options)?, None).map_err(invalid)?;
        let fleet = fleet.map(|store| store.0.clone());
        // The first use waits to hear from Redis, which no call should have to do on an event loop.
        py.detach(|| fleet.as_ref().map(store::Store::gates));
        Ok(Self { engine, fleet })
    }

    /// `request` is a method, a URL, headers and a body. `client` is a base URL, a read timeout and a count of retries.
    fn start(
        &self,
        request: (String, String, Headers, Cow<'_, [u8]>),
        client: (Option<String>, Option<f64>, u32),
        skips_waits: bool,
        wake: Py<PyAny>,
    ) -> PyResult<EngineCall> {
        let ((method, url, headers, body), (base_url, seconds, retries)) = (request, client);
        let read_timeout = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let client = Client::Patient { read_timeout, retries };
        let request = Request { method, url, headers, body: body.into_owned().into(), base_url, client };
        let gates = undaunted_bridge::named_gates(self.fleet.as_ref());
        let clock = undaunted_bridge::driver_clock(skips_waits);
        self.engine.start_by(clock, request, gates, waker(wake)).map(EngineCall).map_err(invalid)
    }
}

/// Orders and replies cross as tuples that begin with their name.
#[pyclass(frozen, module = "undaunted._native")]
pub(crate) struct EngineCall(embedded::Call);

#[pymethods]
impl EngineCall {
    fn next_order<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyTuple>>> {
        let tuple = |order| match order {
            Order::Send { attempt, method, url, headers, body, .. } => {
                ("send", attempt, method, url, headers, PyBytes::new(py, &body)).into_pyobject(py)
            }
            Order::Abort { attempt } => ("abort", attempt).into_pyobject(py),
            Order::Resume { attempt } => ("resume", attempt).into_pyobject(py),
            Order::Done => ("done",).into_pyobject(py),
        };
        self.0.next_order().map(tuple).transpose()
    }

    fn next_reply<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyTuple>>> {
        let tuple = |reply| match reply {
            Reply::Head { status, headers, attempt, unanswered } => {
                ("head", status, headers, attempt, unanswered.map(to_name)).into_pyobject(py)
            }
            Reply::Chunk(chunk) => ("chunk", PyBytes::new(py, &chunk)).into_pyobject(py),
            Reply::End => ("end",).into_pyobject(py),
            Reply::Broken { attempt } => ("broken", attempt).into_pyobject(py),
        };
        self.0.next_reply().map(tuple).transpose()
    }

    fn queued(&self, attempt: u32, is_queued: bool) {
        self.0.queued(attempt, is_queued);
    }

    fn head(&self, attempt: u32, status: u16, headers: Headers) {
        self.0.head(attempt, status, &headers);
    }

    fn chunk(&self, attempt: u32, chunk: Cow<'_, [u8]>) -> bool {
        self.0.chunk(attempt, Bytes::from(chunk.into_owned()))
    }

    fn end(&self, attempt: u32) {
        self.0.end(attempt);
    }

    fn fail(&self, attempt: u32, failure: &str) -> PyResult<()> {
        from_json(failure).map(|failure| self.0.fail(attempt, failure))
    }

    fn cancel(&self) {
        self.0.cancel();
    }

    fn report(&self) -> Option<(String, String, String)> {
        self.0.report().map(|report| (to_json(&report), report.summary(), report.to_string()))
    }
}
