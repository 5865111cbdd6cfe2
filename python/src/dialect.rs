//! What the engine knows of providers' errors and histories. Failures are returned as JSON.

use std::time::SystemTime;

use http::{HeaderName, HeaderValue};
use pyo3::prelude::*;
use serde_json::json;
use undaunted::Kind;
use undaunted::dialect::history::{self, Entry};
use undaunted::dialect::{self, Budget};

use crate::invalid;

#[pyfunction]
pub(crate) fn classify_response(status: u16, headers: Vec<(String, Vec<u8>)>, body: &[u8]) -> Option<String> {
    let header =
        |(name, value): (String, Vec<u8>)| HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
    let headers = headers.into_iter().filter_map(header).collect();
    dialect::classify_http(status, &headers, body, SystemTime::now()).map(|failure| json!(failure).to_string())
}

#[pyfunction]
pub(crate) fn classify_code(code: &str) -> Option<String> {
    dialect::classify_code(code).map(|failure| json!(failure).to_string())
}

#[pyfunction]
pub(crate) fn classify_error(error: &[u8]) -> String {
    json!(dialect::classify_error(error)).to_string()
}

#[pyfunction]
pub(crate) fn usual_action(kind: &str) -> PyResult<&'static str> {
    Ok(kind_named(kind)?.usual_action().as_str())
}

#[pyfunction]
pub(crate) fn advice(kind: &str) -> PyResult<Option<&'static str>> {
    Ok(kind_named(kind)?.advice())
}

fn kind_named(name: &str) -> PyResult<Kind> {
    serde_json::from_value(name.into()).map_err(|error| invalid(format_args!("`kind`: {error}")))
}

/// A message's role, its tokens, and the ids of the tool calls that it makes and answers.
type Message = (String, u64, Vec<String>, Vec<String>);

/// The indices of the messages to keep, once a target has refused them all as too long.
#[pyfunction]
pub(crate) fn keep_history(messages: Vec<Message>) -> PyResult<Vec<usize>> {
    let entry = |(role, tokens, calls, results): Message| {
        let role = serde_json::from_value(role.into()).map_err(invalid)?;
        Ok(Entry::new(role, tokens).with_calls(calls).with_results(results))
    };
    Ok(history::keep(&messages.into_iter().map(entry).collect::<PyResult<Vec<_>>>()?, Budget::Overflow))
}
