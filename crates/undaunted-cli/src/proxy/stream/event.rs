//! Writes a server-sent event.

use bytes::Bytes;
use serde_json::Value;

/// Compact JSON has no line breaks, so it is one `data` line.
pub(super) fn event(name: Option<&str>, data: &Value) -> Bytes {
    match name {
        Some(name) => format!("event: {name}\ndata: {data}\n\n").into(),
        None => format!("data: {data}\n\n").into(),
    }
}
