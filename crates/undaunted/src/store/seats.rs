//! Who in this process is running a write or waiting for one, and the heartbeat that says so.
//!
//! A seat is given up in memory, at once and without I/O. So a caller who cancels and repeats a
//! write straight away is already known to have gone, and a panic or a dropped future needs no
//! cooperation from anyone.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use super::session::Session;
use crate::ledger::presence::HEARTBEAT;
use crate::sync::lock;

#[derive(Default)]
pub(super) struct Seats(Mutex<Occupancy>);

#[derive(Default)]
struct Occupancy {
    issued: u64,
    /// For each seat that a record names, that record's slot.
    seats: HashMap<u64, Option<Arc<str>>>,
    is_beating: bool,
}

impl Seats {
    pub(super) fn is_occupied(&self, seat: u64) -> bool {
        lock(&self.0).seats.contains_key(&seat)
    }

    /// The slots to renew. With none, the heartbeat is taken to have stopped.
    fn next_beat(&self) -> BTreeSet<Arc<str>> {
        let mut occupancy = lock(&self.0);
        let slots: BTreeSet<_> = occupancy.seats.values().flatten().cloned().collect();
        occupancy.is_beating = !slots.is_empty();
        slots
    }
}

pub(super) struct Seat {
    pub(super) session: Arc<Session>,
    pub(super) number: u64,
}

impl Seat {
    pub(super) fn take(session: &Arc<Session>) -> Self {
        let mut occupancy = lock(&session.seats.0);
        occupancy.issued += 1;
        let number = occupancy.issued;
        occupancy.seats.insert(number, None);
        Self { session: Arc::clone(session), number }
    }

    /// A record in `slot` now names this seat, and is to be renewed until the seat is given up.
    pub(super) fn keep_alive(&self, slot: &Arc<str>) {
        let mut occupancy = lock(&self.session.seats.0);
        if let Some(seat) = occupancy.seats.get_mut(&self.number) {
            *seat = Some(Arc::clone(slot));
        }
        if !occupancy.is_beating {
            let session = Arc::downgrade(&self.session);
            let heartbeat = std::thread::Builder::new().name("undaunted-lease".to_owned()).spawn(move || {
                loop {
                    std::thread::sleep(HEARTBEAT);
                    let Some(session) = session.upgrade() else { return };
                    let slots = session.seats.next_beat();
                    if slots.is_empty() {
                        return;
                    }
                    slots.iter().for_each(|slot| session.renew(slot));
                }
            });
            // Without a heartbeat the lease lapses, which errs towards "unknown".
            occupancy.is_beating = heartbeat.is_ok();
        }
    }

    /// No record names this seat any more, so giving it up will be news to nobody.
    pub(super) fn stop_renewing(&self) {
        lock(&self.session.seats.0).seats.entry(self.number).and_modify(|slot| *slot = None);
    }

    /// Gives the seat up, and lets other processes know.
    pub(super) fn leave(&self) {
        if self.session.is_inherited() {
            return;
        }
        let slot = lock(&self.session.seats.0).seats.remove(&self.number).flatten();
        if let Some(slot) = slot {
            let session = Arc::clone(&self.session);
            self.session.spawn(&Arc::clone(&slot), move || session.renew(&slot));
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.leave();
    }
}
