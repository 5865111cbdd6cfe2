//! Records in a map.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;

use super::backend::{Backend, Change, Durability, Edit, Entry, Fault, Prune, Visit, system_time};
use crate::ledger::retention::MAX_HISTORY;
use crate::sync::lock;

#[derive(Default)]
pub(super) struct Memory {
    slots: Mutex<HashMap<String, Entry>>,
    history: Mutex<VecDeque<String>>,
}

impl Backend for Memory {
    fn update(&self, slot: &str, _: Durability, edit: Edit) -> Result<(), Fault> {
        let mut slots = lock(&self.slots);
        if let Change::Replace { entry, history } = edit(slots.get(slot).map(|entry| &*entry.text), system_time())? {
            match entry {
                Some(entry) => slots.insert(slot.to_owned(), entry),
                None => slots.remove(slot),
            };
            lock(&self.history).extend(history);
        }
        Ok(())
    }

    fn unsettled(&self) -> Result<Vec<String>, Fault> {
        Ok(lock(&self.slots).iter().filter(|(_, entry)| entry.unsettled).map(|(slot, _)| slot.clone()).collect())
    }

    fn scan(&self, visit: Visit) -> Result<(), Fault> {
        let slots: Vec<_> = lock(&self.slots).iter().map(|(slot, entry)| (slot.clone(), entry.text.clone())).collect();
        slots.iter().try_for_each(|(slot, text)| visit(slot, text))
    }

    fn history(&self) -> Result<Vec<String>, Fault> {
        Ok(lock(&self.history).iter().cloned().collect())
    }

    fn sweep(&self, prune: Prune) -> Result<(), Fault> {
        let now = system_time();
        lock(&self.slots)
            .retain(|_, entry| now < entry.due || prune(&entry.text, now).map(|left| *entry = left).is_some());
        let mut history = lock(&self.history);
        let excess = history.len().saturating_sub(MAX_HISTORY);
        history.drain(..excess);
        Ok(())
    }
}
