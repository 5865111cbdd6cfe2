//! Gathers what an error says, whatever envelope it came in.

use std::borrow::Cow;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};

use super::pattern::same_code;
use crate::dialect::{hint, sse};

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
    "error_message",
    "errorMessage",
    "error_msg",
    "base_resp",
    "status_msg",
    "quotaId",
    "quota_limit",
];

/// Keys that hold a code, the more specific first.
const CODES: &[&str] =
    &["error_code", "error_type", "error_name", "reason", "code", "Code", "__type", "type", "status", "status_code"];

/// The parts of an error that classification reads.
#[derive(Debug, Default)]
pub(crate) struct Evidence {
    /// Codes, the innermost first.
    pub(crate) codes: Vec<String>,
    /// Codes that are numbers, which mean something only to their own provider.
    numbers: Vec<i64>,
    /// An HTTP status that the body states.
    pub(crate) status: Option<u16>,
    /// A JSON-RPC error code.
    pub(crate) rpc_code: Option<i64>,
    /// It came by gRPC or JSON-RPC, whose codes mean what they say.
    pub(crate) is_rpc: bool,
    /// A field names the parameter that is at fault.
    pub(crate) names_parameter: bool,
    /// It is a web page.
    is_page: bool,
    /// The messages, in lower case, one a line.
    pub(crate) text: String,
    /// A wait stated in a field.
    pub(crate) wait: Option<Duration>,
    /// Whether a field allows or forbids a retry.
    pub(crate) retryable: Option<bool>,
    /// Upstream headers that a gateway copied into the body.
    pub(crate) headers: HeaderMap,
}

impl Evidence {
    /// Reads JSON or plain text. A web page says nothing that its status does not.
    pub(crate) fn from_body(body: &[u8]) -> Self {
        let (mut evidence, body) = (Self::default(), error_in(body));
        match serde_json::from_slice(&body) {
            Ok(value) => evidence.add(&value, 0),
            Err(_) if body.starts_with(b"<") => evidence.is_page = true,
            Err(_) => evidence.add_text(&String::from_utf8_lossy(&body[..body.len().min(MAX_TEXT)]), 0),
        }
        evidence
    }

    pub(crate) fn from_text(text: &str) -> Self {
        let mut evidence = Self::default();
        evidence.add_text(text, 0);
        evidence
    }

    /// Adds the codes that come in headers.
    pub(crate) fn add_headers(&mut self, headers: &HeaderMap) {
        self.add_code(hint::header(headers, "x-amzn-errortype").unwrap_or(""));
        if headers.contains_key("cf-mitigated") {
            self.add_code("cf-mitigated");
        }
    }

    /// Whether there is more to it than a status.
    pub(super) fn says_something(&self) -> bool {
        self.is_page || !self.text.trim().is_empty()
    }

    pub(super) fn has_code(&self, wanted: &str) -> bool {
        match wanted.parse() {
            Ok(number) => self.numbers.contains(&number),
            Err(_) => self.codes.iter().any(|code| same_code(code, wanted)),
        }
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
            let number = code.as_i64().or_else(|| code.as_str()?.parse().ok());
            self.numbers.extend(number.filter(|_| self.numbers.len() < MAX_CODES));
            match number {
                Some(status @ 400..600) => self.status = self.status.or(u16::try_from(status).ok()),
                // Any deeper, it is the code of some call that the server made in turn.
                Some(code @ -32899..=-32000) if depth <= 1 => self.rpc_code = Some(code),
                Some(_) => {}
                None => self.add_code(code.as_str().unwrap_or("")),
            }
        }
        // The model is the one parameter that a fallback changes.
        let param = fields
            .get("param")
            .and_then(Value::as_str)
            .filter(|name| name.starts_with(char::is_lowercase) && *name != "model");
        self.names_parameter |= param.is_some()
            || ["loc", "fieldViolations", "field"].iter().any(|key| fields.get(*key).is_some_and(|it| !it.is_null()));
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
    pub(crate) fn add_code(&mut self, code: &str) {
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

/// The part of a body that may be an error: all of it, or the last event of a stream.
pub(super) fn error_in(body: &[u8]) -> Cow<'_, [u8]> {
    let body = sse::trim(body);
    let last = sse::is_stream(body).then(|| sse::events(body).filter(|event| event.data != "[DONE]").last());
    last.flatten().map_or(Cow::Borrowed(body), |event| Cow::Owned(event.data.into_owned().into_bytes()))
}
