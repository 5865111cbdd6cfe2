//! Who in this process is running a write or waiting for one, and the heartbeat that says so.
//!
//! A token is given up in memory, at once and without I/O. So a caller who cancels and repeats a
//! write straight away is already known to have gone, and a panic or a dropped future needs no
//! cooperation from anyone.

use std::sync::{Arc, Weak};
use std::thread;

use super::session::Session;
use crate::ledger::presence::HEARTBEAT;

pub(super) struct LivenessToken {
    pub(super) session: Arc<Session>,
    pub(super) number: u64,
}

impl LivenessToken {
    pub(super) fn issue(session: &Arc<Session>) -> Self {
        Self { session: Arc::clone(session), number: session.tokens.issue() }
    }

    /// A record in `slot` now names this token, and is to be renewed until the token is given up.
    pub(super) fn keep_alive(&self, slot: &Arc<str>) {
        self.session.tokens.set_slot(self.number, Some(Arc::clone(slot)));
        // Without a heartbeat the lease lapses, which errs towards "unknown".
        self.session.tokens.ensure_heartbeat(|| {
            let session = Arc::downgrade(&self.session);
            thread::Builder::new().name("undaunted-lease".to_owned()).spawn(move || beat(&session)).is_ok()
        });
    }

    /// No record names this token any more, so no record needs renewing, now or when the token is given up.
    pub(super) fn stop_renewing(&self) {
        self.session.tokens.set_slot(self.number, None);
    }

    /// Gives the token up, and lets other processes know.
    pub(super) fn leave(&self) {
        if !self.session.is_inherited()
            && let Some(slot) = self.session.tokens.release(self.number)
        {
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

fn beat(session: &Weak<Session>) {
    loop {
        thread::sleep(HEARTBEAT);
        let Some(session) = session.upgrade() else { return };
        let slots = session.tokens.next_beat();
        if slots.is_empty() {
            return;
        }
        slots.iter().for_each(|slot| session.renew(slot));
    }
}
