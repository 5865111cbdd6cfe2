//! Responses that the primary did not make, and so would not know when the next request names one.

use std::sync::{Arc, Mutex};

use hashlink::LruCache;
use undaunted::dialect::translate::Stored;

use super::keys::Fingerprint;
use super::limits::{Budget, Share};
use super::request::Inbound;
use crate::sync::lock;

const MAX_IDS: usize = 50_000;
/// The part of `max_held_mib` that stored Responses may take.
const ONE_PART_IN: usize = 4;

#[derive(Clone)]
pub(super) enum Known {
    /// The fallback of this name holds it.
    At(Arc<str>),
    /// It was translated, so only we hold it.
    Here { stored: Arc<Stored>, _shares: Arc<[Share; 2]> },
}

/// An id is known only to the key that it was given to.
#[derive(Clone)]
pub(super) struct Responses {
    ids: Arc<Mutex<LruCache<(Fingerprint, String), Known>>>,
    quota: Budget,
    quota_size: usize,
}

impl Responses {
    pub(super) fn new(max_held_bytes: usize) -> Self {
        let quota_size = max_held_bytes / ONE_PART_IN;
        Self { ids: Arc::new(Mutex::new(LruCache::new(MAX_IDS))), quota: Budget::new(quota_size), quota_size }
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.ids).is_empty()
    }

    pub(super) fn find(&self, owner: Fingerprint, id: &str) -> Option<Known> {
        lock(&self.ids).get(&(owner, id.to_owned())).cloned()
    }

    pub(super) fn note_made_at(&self, inbound: &Inbound, id: &str, target: &str) {
        if id.len() <= 1024 {
            lock(&self.ids).insert((owner(inbound), id.to_owned()), Known::At(target.into()));
        }
    }

    /// Keeps a Response, at the cost of those that were used longest ago.
    pub(super) fn keep(&self, inbound: &Inbound, stored: Stored, budget: &Budget) {
        let (size, owner, names) = (stored.size(), owner(inbound), Vec::from_iter(stored.ids().map(String::from)));
        let mut ids = lock(&self.ids);
        while size <= self.quota_size && self.quota.available() < size && ids.remove_lru().is_some() {}
        let (Ok(quota), Ok(held)) = (self.quota.take(size), budget.take(size)) else {
            return tracing::warn!("a translated Response is too large to keep, so no request can follow it by its id");
        };
        let known = Known::Here { stored: Arc::new(stored), _shares: Arc::new([quota, held]) };
        names.into_iter().for_each(|id| drop(ids.insert((owner, id), known.clone())));
    }
}

pub(super) fn owner(inbound: &Inbound) -> Fingerprint {
    Fingerprint::of_secrets(inbound.keys().collect())
}
