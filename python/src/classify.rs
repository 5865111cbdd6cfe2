//! What the engine knows of providers' errors, requests and histories. Failures are returned as JSON.

use pyo3::prelude::*;
use undaunted_bridge::classify;

use crate::convert::{from_name, invalid, to_json};

#[pyfunction]
pub(crate) fn classify_response(
    status: u16,
    headers: Vec<(String, String)>,
    body: &[u8],
    model: bool,
) -> Option<String> {
    classify::classify_response(status, &headers, body, model).map(to_json)
}

#[pyfunction]
pub(crate) fn classify_code(code: &str) -> Option<String> {
    classify::classify_code(code).map(to_json)
}

#[pyfunction]
pub(crate) fn classify_error(error: &[u8]) -> String {
    to_json(classify::classify_error(error))
}

#[pyfunction]
pub(crate) fn no_answer() -> String {
    to_json(classify::no_answer())
}

#[pyfunction]
pub(crate) fn usual_action(kind: &str) -> PyResult<&'static str> {
    Ok(classify::kind(kind).map_err(invalid)?.usual_action().as_str())
}

#[pyfunction]
pub(crate) fn advice(kind: &str) -> PyResult<Option<&'static str>> {
    Ok(classify::kind(kind).map_err(invalid)?.advice())
}

#[pyfunction]
pub(crate) fn read_request(dialect: Option<&str>, request: &[u8]) -> PyResult<(bool, bool, u64)> {
    let facts = classify::read_request(dialect.map(from_name).transpose()?, request);
    Ok((facts.is_write, facts.is_bound, facts.tokens))
}

type Message = (String, u64, Vec<String>, Vec<String>);

#[pyfunction]
pub(crate) fn keep_history(messages: Vec<Message>) -> PyResult<Vec<usize>> {
    let read = |(role, tokens, calls, results): Message| Ok((from_name(&role)?, tokens, calls, results));
    messages.into_iter().map(read).collect::<PyResult<_>>().map(classify::keep_history)
}

#[pyfunction]
pub(crate) fn history_faults(error: &str) -> Option<(bool, bool)> {
    classify::history_faults(error)
}

#[pyfunction]
pub(crate) fn repair_history(
    api: &str,
    request: &[u8],
    error: &str,
    empty: bool,
    reasoning: bool,
) -> PyResult<Option<Vec<u8>>> {
    Ok(classify::repair_history(from_name(api)?, request, error, (empty, reasoning)))
}
