//! The identity of a Response that was announced before any attempt had won.
//!
//! The SDKs' stream helpers demand `response.created` first, and one id from then on. So a keep-alive has to name
//! an id, and if another attempt then answers, its Response goes by that id, which is translated back when the
//! client mentions it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use serde_json::{Value, json};

use super::event;
use super::frames::{Boundaries, Fields};
use super::recent::Recent;
use crate::proxy::request::Inbound;
use crate::proxy::request::json::{self, Object};

const MAX_ALIASES: usize = 20_000;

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
    pub(super) fn impose(&self, mut frames: &[u8], aliases: &Aliases) -> Bytes {
        let mut imposed = Vec::with_capacity(frames.len());
        while !frames.is_empty() {
            let frame;
            (frame, frames) = frames.split_at(Boundaries::default().find(frames).unwrap_or(frames.len()));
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
            aliases.lock().insert(announced.into(), real.as_ref().into());
        }
        if event.text("type")? == "response.created" {
            return Some(Vec::new());
        }
        let quoted = |id: &str| format!("\"{id}\"");
        Some(String::from_utf8_lossy(frame).replace(&quoted(&real), &quoted(announced)).into_bytes())
    }
}

/// From announced ids to the ones that the provider knows.
#[derive(Clone)]
pub(in crate::proxy) struct Aliases(Arc<Mutex<Recent<Arc<str>>>>);

impl Aliases {
    pub(in crate::proxy) fn new() -> Self {
        Self(Arc::new(Mutex::new(Recent::new(MAX_ALIASES))))
    }

    /// Puts the provider's id in place of an announced one, and says whether the request changed.
    pub(in crate::proxy) fn translate(&self, inbound: &mut Inbound) -> bool {
        if let Some((id, span)) = &inbound.meaning.previous_response
            && let Some(real) = self.lock().get(id)
        {
            inbound.body = json::replace(&inbound.body, span.clone(), &real).into();
            return true;
        }
        if let Some(id) = inbound.path.split_once("/responses/").and_then(|(_, rest)| rest.split('/').next())
            && let Some(real) = self.lock().get(id)
        {
            inbound.path = inbound.path.replacen(id, &crate::proxy::path::segment(&real), 1);
            return true;
        }
        false
    }

    fn lock(&self) -> MutexGuard<'_, Recent<Arc<str>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
