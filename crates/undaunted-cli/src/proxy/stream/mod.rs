//! Streams, without the I/O: what of one the client may see, and the events that we add.

mod aliases;
mod error_event;
mod frames;
mod identity;
mod pulse;
mod relay;
#[cfg(test)]
mod tests;

use bytes::Bytes;
use serde_json::Value;

pub(super) use aliases::Aliases;
pub(super) use error_event::{error_document, error_event};
pub(super) use pulse::Pulse;
pub(super) use relay::{Break, Relay};

/// One server-sent event. Compact JSON has no line breaks, so it is one `data` line.
fn event(name: Option<&str>, data: &Value) -> Bytes {
    match name {
        Some(name) => format!("event: {name}\ndata: {data}\n\n").into(),
        None => format!("data: {data}\n\n").into(),
    }
}
