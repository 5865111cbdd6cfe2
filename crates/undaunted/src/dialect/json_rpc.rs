//! JSON-RPC, as MCP uses it.

use serde::Deserialize;

use super::json::Field;
use super::rules::{self, Context, Evidence};
use crate::Failure;

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Message<'a> {
    error: Field<'a>,
    result: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a", rename_all = "camelCase")]
struct ToolResult<'a> {
    is_error: bool,
    content: Field<'a>,
}

#[derive(Deserialize)]
struct Coded {
    code: i64,
}

#[derive(Deserialize)]
struct Content {
    text: Option<String>,
}

/// Classifies one JSON-RPC message; `None` for a good result, a request or a notification.
///
/// An MCP result marked `isError` is transient only if its text plainly reports a rate limit or an
/// outage. Any other is the tool's answer to the model, and has
/// [`Circumstance::Answered`](crate::failure::Circumstance::Answered).
pub fn classify_json_rpc(message: &[u8]) -> Option<Failure> {
    let message: Message<'_> = serde_json::from_slice(message).ok()?;
    failure(message.error, message.result)
}

pub(super) fn failure(error: Field<'_>, result: Field<'_>) -> Option<Failure> {
    if error.is_present() {
        let mut evidence = Evidence::from_body(error.json().as_bytes());
        evidence.is_rpc = true;
        if evidence.status.is_none() {
            evidence.rpc_code = error.parse::<Coded>().map(|error| error.code);
        }
        return Some(rules::judge(&evidence, Context::default()));
    }
    let result = result.parse::<ToolResult<'_>>().filter(|result| result.is_error)?;
    let content: Vec<Content> = result.content.parse().unwrap_or_default();
    Some(rules::tool_error(&content.into_iter().find_map(|content| content.text).unwrap_or_default()))
}
