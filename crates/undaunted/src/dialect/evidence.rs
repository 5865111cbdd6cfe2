//! Gathers what an error says, whatever envelope it came in.

use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};

use super::hint;

/// A cause is stated early. These bound the work that a huge or deeply wrapped error can make.
const MAX_TEXT: usize = 4096;
const MAX_CODES: usize = 32;
const MAX_DEPTH: usize = 10;

/// Keys that lead to more of the error. Others may echo the request, and are not read.
const NESTED: &[&str] = &[
    "error",
    "Error",
    "errors",
    "innererror",
    "inner_error",
    "details",
    "detail",
    "metadata",
    "raw",
    "violations",
    "extensions",
    "message",
    "Message",
    "msg",
    "title",
    "error_description",
    "quotaId",
    "quota_limit",
];

/// Keys that hold a code, the more specific first.
const CODES: &[&str] =
    &["error_code", "error_type", "error_name", "reason", "code", "Code", "__type", "type", "status", "status_code"];

/// The parts of an error that classification reads.
#[derive(Debug, Default)]
pub(super) struct Evidence {
    /// Codes, the innermost first.
    pub(super) codes: Vec<String>,
    /// An HTTP status that the body states.
    pub(super) status: Option<u16>,
    /// A JSON-RPC error code.
    pub(super) rpc_code: Option<i64>,
    /// The messages, in lower case, one a line.
    pub(super) text: String,
    /// A wait stated in a field.
    pub(super) wait: Option<Duration>,
    /// Whether a field allows or forbids a retry.
    pub(super) retryable: Option<bool>,
    /// Upstream headers that a gateway copied into the body.
    pub(super) headers: HeaderMap,
}

impl Evidence {
    /// Reads JSON or plain text. A web page says nothing that its status does not.
    pub(super) fn from_body(body: &[u8]) -> Self {
        let mut evidence = Self::default();
        match serde_json::from_slice(body) {
            Ok(value) => evidence.add(&value, 0),
            Err(_) if body.starts_with(b"<") => {}
            Err(_) => evidence.add_text(&String::from_utf8_lossy(&body[..body.len().min(MAX_TEXT)]), 0),
        }
        evidence
    }

    pub(super) fn from_text(text: &str) -> Self {
        let mut evidence = Self::default();
        evidence.add_text(text, 0);
        evidence
    }

    fn add(&mut self, value: &Value, depth: usize) {
        match value {
            _ if depth > MAX_DEPTH => {}
            Value::String(text) => self.add_text(text, depth),
            Value::Array(items) => items.iter().for_each(|item| self.add(item, depth + 1)),
            Value::Object(fields) => self.add_object(fields, depth),
            _ => {}
        }
    }

    fn add_object(&mut self, fields: &Map<String, Value>, depth: usize) {
        for nested in NESTED.iter().filter_map(|key| fields.get(*key)) {
            self.add(nested, depth + 1);
        }
        for code in CODES.iter().filter_map(|key| fields.get(*key)) {
            match code.as_i64().or_else(|| code.as_str()?.parse().ok()) {
                Some(status @ 400..600) => self.status = self.status.or(u16::try_from(status).ok()),
                // Any deeper, it is the code of some call that the server made in turn.
                Some(code @ -32899..=-32000) if depth <= 1 => self.rpc_code = Some(code),
                Some(_) => {}
                None => self.add_code(code.as_str().unwrap_or("")),
            }
        }
        self.wait = self.wait.or_else(|| hint::from_fields(fields));
        self.retryable = self.retryable.or_else(|| fields.get("retryable")?.as_bool());
        let headers = fields.get("headers").and_then(Value::as_object).into_iter().flatten().take(MAX_CODES);
        for (name, value) in headers {
            let value = value.as_str().map(HeaderValue::from_str);
            if let (Ok(name), Some(Ok(value))) = (HeaderName::try_from(name), value) {
                // Past the map's capacity, a header is only lost.
                let _ = self.headers.try_insert(name, value);
            }
        }
    }

    /// Takes the bare name out of AWS's `namespace#Name` and `Name:url`.
    pub(super) fn add_code(&mut self, code: &str) {
        let name = code.rsplit('#').next().and_then(|name| name.split(':').next()).unwrap_or(code);
        if (1..=80).contains(&name.len()) && self.codes.len() < MAX_CODES {
            self.codes.push(name.to_owned());
        }
    }

    fn add_text(&mut self, text: &str, depth: usize) {
        // Gateways pass on the provider's error as JSON inside a string, often after a prefix.
        let wrapped = text.find('{').and_then(|start| {
            let value = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>().next()?.ok()?;
            (value.get("error").is_some() || value.get("message").is_some()).then_some((start, value))
        });
        let own = wrapped.as_ref().map_or(text, |(start, _)| &text[..*start]);
        if let Some((_, value)) = &wrapped {
            self.add(value, depth + 1);
        }
        if !own.contains(' ') {
            self.add_code(own);
        }
        if let Some(room) = MAX_TEXT.checked_sub(self.text.len()) {
            self.text.push_str(&own[..own.floor_char_boundary(room)].to_ascii_lowercase());
            self.text.push('\n');
        }
    }
}
