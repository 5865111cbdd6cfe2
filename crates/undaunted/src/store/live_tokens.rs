//! The liveness tokens that this process holds, and the slots whose records name them.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use crate::sync::lock;

#[derive(Default)]
pub(super) struct LiveTokens(Mutex<Registry>);

#[derive(Default)]
struct Registry {
    issued: u64,
    /// For each token that a record names, that record's slot.
    tokens: HashMap<u64, Option<Arc<str>>>,
    is_beating: bool,
}

impl LiveTokens {
    pub(super) fn issue(&self) -> u64 {
        let mut registry = lock(&self.0);
        registry.issued += 1;
        let token = registry.issued;
        registry.tokens.insert(token, None);
        token
    }

    pub(super) fn is_held(&self, token: u64) -> bool {
        lock(&self.0).tokens.contains_key(&token)
    }

    /// Notes which slot has a record that names the token, if any does.
    pub(super) fn set_slot(&self, token: u64, slot: Option<Arc<str>>) {
        lock(&self.0).tokens.entry(token).and_modify(|named_in| *named_in = slot);
    }

    /// Gives a token up, and returns the slot that names it.
    pub(super) fn release(&self, token: u64) -> Option<Arc<str>> {
        lock(&self.0).tokens.remove(&token).flatten()
    }

    /// Calls `start` unless the heartbeat is going. It returns whether it could start one.
    pub(super) fn ensure_heartbeat(&self, start: impl FnOnce() -> bool) {
        let mut registry = lock(&self.0);
        registry.is_beating = registry.is_beating || start();
    }

    /// The slots to renew. With none, the heartbeat is taken to have stopped.
    pub(super) fn next_beat(&self) -> BTreeSet<Arc<str>> {
        let mut registry = lock(&self.0);
        let slots: BTreeSet<_> = registry.tokens.values().flatten().cloned().collect();
        registry.is_beating = !slots.is_empty();
        slots
    }
}
