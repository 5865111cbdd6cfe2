//! Which tool asked the question that a call answers. It may be a fallback, of which the client knows nothing.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use hashlink::LruCache;
use serde_json::Value;

use super::wire::{MAX_IN_FLIGHT, Message};
use crate::sync::lock;

pub(super) struct Askers(Mutex<LruCache<u64, Arc<str>>>);

impl Default for Askers {
    fn default() -> Self {
        Self(Mutex::new(LruCache::new(MAX_IN_FLIGHT)))
    }
}

impl Askers {
    /// Notes that `tool` has answered `call` with `question`.
    pub(super) fn note(&self, call: &Message, question: &Message, tool: &str) {
        lock(&self.0).insert(key(call, question), tool.into());
    }

    pub(super) fn of(&self, continuation: &Message) -> Option<Arc<str>> {
        lock(&self.0).get(&key(continuation, continuation)).cloned()
    }
}

/// Hashed, since a server may put all that it knows in its state.
fn key(call: &Message, holding_state: &Message) -> u64 {
    let mut hasher = DefaultHasher::new();
    let state = holding_state.request_state();
    // The state is optional. Without it, only their arguments tell two questions apart.
    let arguments = state.is_empty().then(|| call.get::<Value>(&["arguments"]));
    (call.get::<String>(&["name"]), state, arguments).hash(&mut hasher);
    hasher.finish()
}
