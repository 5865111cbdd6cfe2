//! Which tool asked the question that a call answers. It may be a fallback, of which the client knows nothing.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use serde_json::Value;

use super::MAX_IN_FLIGHT;
use super::wire::Message;
use crate::recent::Recent;
use crate::sync::lock;

pub(super) struct Askers(Mutex<Recent<Arc<str>>>);

impl Default for Askers {
    fn default() -> Self {
        Self(Mutex::new(Recent::new(MAX_IN_FLIGHT)))
    }
}

impl Askers {
    /// Notes that `tool` has answered `call` with `question`.
    pub(super) fn note(&self, call: &Message, question: &Message, tool: &str) {
        lock(&self.0).insert(key(call, question).into(), tool.into());
    }

    pub(super) fn of(&self, continuation: &Message) -> Option<Arc<str>> {
        lock(&self.0).get(&key(continuation, continuation))
    }
}

/// Hashed, since a server may put all that it knows in its state.
fn key(call: &Message, holding_state: &Message) -> String {
    let mut hasher = DefaultHasher::new();
    let state = holding_state.request_state();
    // The state is optional. Without it, only their arguments tell two questions apart.
    let arguments = state.is_empty().then(|| call.get::<Value>(&["arguments"]));
    (call.get::<String>(&["name"]), state, arguments).hash(&mut hasher);
    hasher.finish().to_string()
}
