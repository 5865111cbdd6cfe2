//! From the ids of Responses that we announced to the ones that the provider knows.

use std::sync::{Arc, Mutex};

use hashlink::LruCache;

use crate::proxy::request::{Inbound, Meaning, Payload, json};
use crate::sync::lock;

const MAX_ALIASES: usize = 10_000;

#[derive(Clone)]
pub(in crate::proxy) struct Aliases(Arc<Mutex<LruCache<String, String>>>);

impl Aliases {
    pub(in crate::proxy) fn new() -> Self {
        Self(Arc::new(Mutex::new(LruCache::new(MAX_ALIASES))))
    }

    pub(super) fn insert(&self, announced: &str, real: &str) {
        lock(&self.0).insert(announced.into(), real.into());
    }

    /// Puts the provider's id in place of an announced one, and says whether the request changed.
    pub(in crate::proxy) fn translate(&self, meaning: &Meaning, inbound: &mut Inbound, payload: &mut Payload) -> bool {
        if let Some((id, span)) = &meaning.previous_response
            && let Some(real) = lock(&self.0).get(id)
        {
            *payload = Payload::new(json::replace(&payload.bytes, span.clone(), real));
            return true;
        }
        if let Some(id) = inbound.path.split_once("/responses/").and_then(|(_, rest)| rest.split('/').next())
            && let Some(real) = lock(&self.0).get(id)
        {
            inbound.path = inbound.path.replacen(id, &crate::proxy::path::segment(real), 1);
            return true;
        }
        false
    }
}
