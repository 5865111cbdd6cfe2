//! The identity of a Response that was announced before any attempt had won.
//!
//! The SDKs' stream helpers demand `response.created` first, and one id from then on. So a keep-alive has to name
//! an id, and if another attempt then answers, its Response goes by that id, which is translated back when the
//! client mentions it.

use bytes::Bytes;
use serde_json::{Value, json};
use undaunted::dialect::json::Object;
use undaunted::stream::{self, Fields};

use super::aliases::Aliases;
use super::event::event;

/// The Response that the client has been told of.
pub(super) struct Identity(Value);

impl Identity {
    /// The target's own, if its `opening` event has come.
    pub(super) fn new(mut opening: Value, model: &str, created: u64) -> Self {
        if opening["type"] == "response.created" && opening["response"]["id"].is_string() {
            return Self(opening["response"].take());
        }
        Self(json!({
            "id": format!("resp_{:032x}", fastrand::u128(..)),
            "object": "response",
            "created_at": created,
            "status": "in_progress",
            "model": model,
            "output": [],
            "parallel_tool_calls": true,
            "tool_choice": "auto",
            "tools": [],
        }))
    }

    pub(super) fn lifecycle(&self, kind: &str) -> Bytes {
        event(Some(kind), &json!({"type": kind, "sequence_number": 0, "response": self.0}))
    }

    /// `frames` without a second `response.created`, and under the announced id.
    pub(super) fn impose(&self, frames: &[u8], aliases: &Aliases) -> Bytes {
        let mut imposed = Vec::with_capacity(frames.len());
        for frame in stream::frames(frames) {
            imposed.extend_from_slice(self.rewrite(frame, aliases).as_deref().unwrap_or(frame));
        }
        imposed.into()
    }

    fn rewrite(&self, frame: &[u8], aliases: &Aliases) -> Option<Vec<u8>> {
        let announced = self.0["id"].as_str()?;
        let data = Fields::of(frame)?.data;
        let event = Object::parse(data.as_bytes()).ok()?;
        let real = event.object("response")?.text("id")?;
        if real != announced {
            aliases.insert(announced, &real);
        }
        if event.text("type")? == "response.created" {
            return Some(Vec::new());
        }
        let quoted = |id: &str| format!("\"{id}\"");
        Some(String::from_utf8_lossy(frame).replace(&quoted(&real), &quoted(announced)).into_bytes())
    }
}
