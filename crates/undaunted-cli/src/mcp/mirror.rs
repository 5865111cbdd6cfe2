//! From revision 2026-07-28 on, headers repeat parts of a request for routers to read, and must match it.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderName, HeaderValue};
use serde_json::Value;

use super::wire::Message;

pub(super) const VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");

/// An argument that a tool's schema asks to have in a header.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Mirror {
    header: HeaderName,
    path: Vec<String>,
}

impl Mirror {
    pub(crate) fn all_in(schema: &Value) -> Vec<Self> {
        let mut mirrors = Vec::new();
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            let header = property["x-mcp-header"].as_str().and_then(|name| format!("mcp-param-{name}").parse().ok());
            for mut mirror in
                header.map(|header| Self { header, path: Vec::new() }).into_iter().chain(Self::all_in(property))
            {
                mirror.path.insert(0, name.clone());
                mirrors.push(mirror);
            }
        }
        mirrors
    }

    fn value_in(&self, call: &Message) -> Option<HeaderValue> {
        let path: Vec<_> = std::iter::once("arguments").chain(self.path.iter().map(String::as_str)).collect();
        match call.get(&path)? {
            Value::String(text) => Some(encode(&text)),
            value @ (Value::Number(_) | Value::Bool(_)) => Some(encode(&value.to_string())),
            _ => None,
        }
    }
}

/// `mirrors_of` gives what the schema of the named tool asks for.
pub(super) fn headers(request: &Message, revision: &str, mirrors_of: impl FnOnce(&str) -> Vec<Mirror>) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(VERSION, encode(revision));
    headers.insert("mcp-method", encode(request.method()));
    let field = match request.method() {
        "tools/call" | "prompts/get" => "name",
        "resources/read" => "uri",
        "tasks/get" | "tasks/update" | "tasks/cancel" => "taskId",
        _ => return headers,
    };
    let Some(name) = request.get::<String>(&[field]) else { return headers };
    headers.insert("mcp-name", encode(&name));
    if request.method() == "tools/call" {
        for mirror in mirrors_of(&name) {
            headers.extend(mirror.value_in(request).map(|value| (mirror.header, value)));
        }
    }
    headers
}

/// Text that a header would not carry faithfully goes as Base64.
fn encode(text: &str) -> HeaderValue {
    let looks_encoded = text.starts_with("=?base64?") && text.ends_with("?=");
    let plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text && !looks_encoded;
    let value = if plain { text.to_owned() } else { format!("=?base64?{}?=", BASE64_STANDARD.encode(text)) };
    value.try_into().expect("it is printable ASCII")
}
