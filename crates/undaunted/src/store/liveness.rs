//! Who in this process is running a write or waiting for one, and the heartbeat that says so.
//!
//! A token is given up in memory, at once and without I/O. So a caller who cancels and repeats a
//! write straight away is already known to have gone, and a panic or a dropped future needs no
//! cooperation from anyone.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use super::session::Session;
use crate::ledger::presence::HEARTBEAT;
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
    pub(super) fn is_held(&self, token: u64) -> bool {
        lock(&self.0).tokens.contains_key(&token)
    }

    /// The slots to renew. With none, the heartbeat is taken to have stopped.
    fn next_beat(&self) -> BTreeSet<Arc<str>> {
        let mut registry = lock(&self.0);
        let slots: BTreeSet<_> = registry.tokens.values().flatten().cloned().collect();
        registry.is_beating = !slots.is_empty();
        slots
    }
}

pub(super) struct LivenessToken {
    pub(super) session: Arc<Session>,
    pub(super) number: u64,
}

impl LivenessToken {
    pub(super) fn issue(session: &Arc<Session>) -> Self {
        let mut registry = lock(&session.tokens.0);
        registry.issued += 1;
        let number = registry.issued;
        registry.tokens.insert(number, None);
        Self { session: Arc::clone(session), number }
    }

    /// A record in `slot` now names this token, and is to be renewed until the token is given up.
    pub(super) fn keep_alive(&self, slot: &Arc<str>) {
        let mut registry = lock(&self.session.tokens.0);
        if let Some(token) = registry.tokens.get_mut(&self.number) {
            *token = Some(Arc::clone(slot));
        }
        if !registry.is_beating {
            let session = Arc::downgrade(&self.session);
            let heartbeat = std::thread::Builder::new().name("undaunted-lease".to_owned()).spawn(move || {
                loop {
                    std::thread::sleep(HEARTBEAT);
                    let Some(session) = session.upgrade() else { return };
                    let slots = session.tokens.next_beat();
                    if slots.is_empty() {
                        return;
                    }
                    slots.iter().for_each(|slot| session.renew(slot));
                }
            });
            // Without a heartbeat the lease lapses, which errs towards "unknown".
            registry.is_beating = heartbeat.is_ok();
        }
    }

    /// No record names this token any more, so giving it up will be news to nobody.
    pub(super) fn stop_renewing(&self) {
        lock(&self.session.tokens.0).tokens.entry(self.number).and_modify(|slot| *slot = None);
    }

    /// Gives the token up, and lets other processes know.
    pub(super) fn leave(&self) {
        if self.session.is_inherited() {
            return;
        }
        let slot = lock(&self.session.tokens.0).tokens.remove(&self.number).flatten();
        if let Some(slot) = slot {
            let session = Arc::clone(&self.session);
            self.session.spawn(&Arc::clone(&slot), move || session.renew(&slot));
        }
    }
}

impl Drop for LivenessToken {
    fn drop(&mut self) {
        self.leave();
    }
}
