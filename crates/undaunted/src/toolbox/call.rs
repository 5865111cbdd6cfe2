//! What a model asks of a tool, and what comes of it.

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::arguments::{parse, quote};
use crate::Report;
use crate::ledger::Write;

/// A call as the model made it.
#[derive(Debug, Clone, Copy)]
pub struct ToolCall<'a> {
    pub(super) name: &'a str,
    pub(super) arguments: &'a str,
    scope: &'a str,
    id: Option<&'a str>,
}

impl<'a> ToolCall<'a> {
    /// A call of the tool `name`, with its arguments as JSON text.
    pub fn new(name: &'a str, arguments: &'a str) -> Self {
        Self { name, arguments, scope: "", id: None }
    }

    /// Names the conversation, so that its writes are independent of other conversations'.
    #[must_use]
    pub fn with_scope(self, scope: &'a str) -> Self {
        Self { scope, ..self }
    }

    /// Names this call within its scope, so that a resumed run gets a write's stored result instead
    /// of running it again. Some servers reuse their ids each turn, so add the step's number.
    #[must_use]
    pub fn with_id(self, id: &'a str) -> Self {
        Self { id: Some(id), ..self }
    }

    pub(super) fn write(self, arguments: &Value) -> Write {
        let write = Write::new(self.name, arguments).with_scope(self.scope);
        self.id.into_iter().fold(write, Write::with_call_id)
    }
}

/// How a tool call ended.
#[derive(Debug, Clone)]
pub struct ToolResult {
    pub(super) tool: String,
    /// The same for arguments that differ only in spacing or the order of keys.
    pub(super) arguments_hash: String,
    outcome: Result<Value, String>,
    report: Option<Report>,
}

impl ToolResult {
    pub(super) fn new(call: ToolCall<'_>, outcome: Result<Value, String>, report: Option<Report>) -> Self {
        let arguments = parse(call.arguments).unwrap_or_else(|_| call.arguments.into());
        Self { tool: quote(call.name).to_owned(), arguments_hash: call.write(&arguments).fingerprint, outcome, report }
    }

    pub(super) fn rejected(call: ToolCall<'_>, why: String) -> Self {
        Self::new(call, Err(format!("Error: `{}` was not run: {why}.", quote(call.name))), None)
    }

    /// Whether the call failed, was rejected, or is a write whose outcome is unknown.
    pub fn is_error(&self) -> bool {
        self.outcome.is_err()
    }

    /// The text for the model: a string as it is, any other value as JSON, or what went wrong and
    /// what to do next.
    pub fn content(&self) -> String {
        match &self.outcome {
            Ok(Value::String(text)) | Err(text) => text.clone(),
            Ok(value) => value.to_string(),
        }
    }

    /// The tool's value; `None` if the call failed, or the value is not a `T`.
    pub fn value<T: DeserializeOwned>(&self) -> Option<T> {
        T::deserialize(self.outcome.as_ref().ok()?).ok()
    }

    /// The account of the call; `None` if it was rejected before it could run.
    pub fn report(&self) -> Option<&Report> {
        self.report.as_ref()
    }
}
