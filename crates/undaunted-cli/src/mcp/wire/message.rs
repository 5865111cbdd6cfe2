//! A message keeps its text. A change is a splice, so every other byte passes as it came.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::id::Id;
use crate::place::place;

const META_VERSION: &str = "io.modelcontextprotocol/protocolVersion";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Request,
    Notification,
    Result,
    Error,
}

#[derive(Debug, Clone)]
pub(crate) struct Message {
    text: String,
    role: Role,
    method: String,
    id: Option<Range<usize>>,
    /// The members of the body, which is `params`, `result` or `error`.
    body: Vec<(String, Range<usize>)>,
}

/// Text that is no JSON-RPC message.
#[derive(Debug)]
pub(crate) struct Unreadable(pub(in crate::mcp) String);

impl Message {
    pub(crate) fn parse(text: String) -> Result<Self, Unreadable> {
        // Between tokens a line break means nothing to JSON, but it would end a frame.
        let breaks = text.contains('\n') || text.contains('\r');
        let Some(shape) = Self::shape_of(&text) else { return Err(Unreadable(text)) };
        Ok(Self { text: if breaks { text.replace(['\n', '\r'], " ") } else { text }, ..shape })
    }

    fn shape_of(text: &str) -> Option<Self> {
        let top = members(text.trim_start_matches('\u{feff}')).filter(|top| top.contains_key("jsonrpc"))?;
        let method = top.get("method").map(|raw| serde_json::from_str(raw.get())).transpose().ok()?;
        let id = top.get("id").map(|raw| raw.get()).filter(|id| *id != "null");
        let (role, body) = match (&method, top.get("error").filter(|error| error.get() != "null")) {
            (Some(_), _) if id.is_some() => (Role::Request, top.get("params")),
            (Some(_), _) => (Role::Notification, top.get("params")),
            (None, Some(error)) => (Role::Error, Some(error)),
            (None, None) => (Role::Result, Some(top.get("result")?)),
        };
        let body = body.and_then(|body| members(body.get())).unwrap_or_default();
        Some(Self {
            text: String::new(),
            role,
            method: method.unwrap_or_default(),
            id: id.map(|id| place(text, id)),
            body: body.into_iter().map(|(name, value)| (name, place(text, value.get()))).collect(),
        })
    }

    /// A request of our own. The link that sends it gives it its id.
    pub(crate) fn request(method: &str, params: Value) -> Self {
        Self::own(json!({"jsonrpc": "2.0", "id": 0, "method": method, "params": params}))
    }

    pub(crate) fn cancellation(id: &Id, reason: &str) -> Self {
        let params = json!({"requestId": 0, "reason": reason});
        Self::own(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": params}))
            .with(&["requestId"], id.as_json())
    }

    /// A result, to be given its id.
    pub(crate) fn result(result: Value) -> Self {
        Self::own(json!({"jsonrpc": "2.0", "id": 0, "result": result}))
    }

    /// An error, to be given its id.
    pub(crate) fn error(code: i64, message: &str) -> Self {
        Self::own(json!({"jsonrpc": "2.0", "id": 0, "error": {"code": code, "message": message}}))
    }

    fn own(message: Value) -> Self {
        Self::parse(message.to_string()).expect("our own messages are JSON-RPC")
    }

    pub(crate) fn role(&self) -> Role {
        self.role
    }

    pub(crate) fn is_response(&self) -> bool {
        matches!(self.role, Role::Result | Role::Error)
    }

    /// Empty for a response.
    pub(crate) fn method(&self) -> &str {
        &self.method
    }

    pub(crate) fn id(&self) -> Option<Id> {
        self.id.clone().map(|id| Id::new(&self.text[id]))
    }

    /// The JSON text at `path` within the body.
    pub(crate) fn raw(&self, path: &[&str]) -> Option<&str> {
        let (first, rest) = path.split_first()?;
        let (_, range) = self.body.iter().find(|(name, _)| name == first)?;
        rest.iter().try_fold(&self.text[range.clone()], |json, name| Some(members(json)?.get(*name)?.get()))
    }

    /// The value at `path` within the body, if it is there and of this type.
    pub(crate) fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Option<T> {
        serde_json::from_str::<Option<T>>(self.raw(path)?).ok()?
    }

    pub(crate) fn has(&self, path: &[&str]) -> bool {
        self.raw(path).is_some_and(|raw| raw != "null")
    }

    pub(crate) fn error_code(&self) -> Option<i64> {
        self.get(&["code"]).filter(|_| self.role == Role::Error)
    }

    /// Whether it is a JSON-RPC error, or a tool's result that reports one.
    pub(crate) fn is_error(&self) -> bool {
        self.role == Role::Error || self.raw(&["isError"]) == Some("true")
    }

    /// The revision that a request names. Only those from 2026-07-28 on, which have no handshake, do.
    pub(crate) fn revision(&self) -> Option<String> {
        self.get(&["_meta", META_VERSION])
    }

    /// Whether it is a result that asks the client something, and expects the request again with the answers.
    pub(crate) fn asks_for_input(&self) -> bool {
        self.get::<String>(&["resultType"]).is_some_and(|kind| kind == "input_required")
    }

    /// Whether it is a request that brings those answers.
    pub(crate) fn is_continuation(&self) -> bool {
        self.has(&["requestState"]) || self.has(&["inputResponses"])
    }

    /// What ties a question to its continuation. A server need not give one.
    pub(crate) fn request_state(&self) -> String {
        self.get(&["requestState"]).unwrap_or_default()
    }

    /// The `params` that make a request of our own speak for the same client as this one.
    pub(crate) fn envelope(&self) -> Value {
        let Some(version) = self.revision() else { return json!({}) };
        let mut meta = json!({META_VERSION: version});
        for name in ["io.modelcontextprotocol/clientInfo", "io.modelcontextprotocol/clientCapabilities"] {
            if let Some(value) = self.get::<Value>(&["_meta", name]) {
                meta[name] = value;
            }
        }
        json!({"_meta": meta})
    }

    #[must_use]
    pub(crate) fn with_id(self, id: &Id) -> Self {
        match self.id.clone() {
            Some(range) => self.splice(range, id.as_json()),
            // An HTTP server may refuse a request before it has read the id.
            None => {
                let own = RawValue::from_string(id.as_json().to_owned()).expect("an id is JSON");
                let mut top = members(self.as_str()).unwrap_or_default();
                top.insert("id".into(), &own);
                serde_json::to_string(&top).ok().and_then(|text| Self::parse(text).ok()).unwrap_or(self)
            }
        }
    }

    /// Whether it is one of the requests that do an agent's work.
    pub(crate) fn does_work(&self) -> bool {
        matches!(self.method(), "tools/call" | "resources/read" | "prompts/get")
    }

    /// Replaces the value at `path` within the body, if there is one, with the JSON text `json`.
    #[must_use]
    pub(crate) fn with(self, path: &[&str], json: &str) -> Self {
        match self.raw(path).map(|old| place(self.text.as_str(), old)) {
            Some(range) => self.splice(range, json),
            None => self,
        }
    }

    /// Adds `item` to the end of the array at `path` within the body, if there is one.
    #[must_use]
    pub(crate) fn with_item(self, path: &[&str], item: &Value) -> Self {
        let Some(items) = self.raw(path).and_then(|array| array.strip_prefix('[')?.strip_suffix(']')) else {
            return self;
        };
        let comma = if items.trim().is_empty() { "" } else { "," };
        let end = place(self.text.as_str(), items).end;
        self.splice(end..end + 1, &format!("{comma}{item}]"))
    }

    /// Adds a member to the object `holder` of the body, which is made if need be. A body or a holder of another
    /// shape is left as it is.
    #[must_use]
    pub(crate) fn with_member(self, holder: &str, name: &str, value: Value) -> Self {
        match (self.raw(&[holder]).map(serde_json::from_str::<Value>), self.body.first()) {
            (Some(Ok(mut object @ (Value::Object(_) | Value::Null))), _) => {
                object[name] = value;
                self.with(&[holder], &object.to_string())
            }
            (None, Some((_, member))) => {
                let mut text = self.text.clone();
                text.insert_str(member.end, &format!(",{}:{}", json!(holder), json!({name: value})));
                Self::parse(text).unwrap_or(self)
            }
            _ => self,
        }
    }

    fn splice(mut self, old: Range<usize>, new: &str) -> Self {
        let moved = |at: usize| if at >= old.end { at - old.len() + new.len() } else { at };
        for range in self.id.iter_mut().chain(self.body.iter_mut().map(|(_, range)| range)) {
            *range = moved(range.start)..moved(range.end);
        }
        self.text.replace_range(old, new);
        self
    }

    pub(crate) fn as_str(&self) -> &str {
        self.text.trim_start_matches('\u{feff}')
    }

    /// The message as one frame, with its line ending.
    pub(crate) fn into_line(mut self) -> String {
        self.text.drain(..self.text.len() - self.as_str().len());
        self.text.push('\n');
        self.text
    }
}

/// Bytes as text, the way that clients and servers themselves read a line.
pub(crate) fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).into_owned()
}

fn members(json: &str) -> Option<BTreeMap<String, &RawValue>> {
    serde_json::from_str(json).ok()
}
