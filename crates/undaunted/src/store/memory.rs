//! Records in a map.

use std::collections::HashMap;
use std::sync::Mutex;

use super::backend::{Backend, Change, Durability, Edit, Entry, Fault, system_time};
use crate::sync::lock;

#[derive(Default)]
pub(super) struct Memory(Mutex<HashMap<String, Entry>>);

impl Backend for Memory {
    fn update(&self, slot: &str, _: Durability, edit: Edit) -> Result<(), Fault> {
        let mut slots = lock(&self.0);
        match edit(slots.get(slot).map(|entry| &*entry.text), system_time())? {
            Change::Keep => None,
            Change::Remove => slots.remove(slot),
            Change::Put(entry) => slots.insert(slot.to_owned(), entry),
        };
        Ok(())
    }

    fn unsettled(&self) -> Result<Vec<String>, Fault> {
        Ok(lock(&self.0).iter().filter(|(_, entry)| entry.unsettled).map(|(slot, _)| slot.clone()).collect())
    }

    fn sweep(&self) -> Result<(), Fault> {
        let now = system_time();
        lock(&self.0).retain(|_, entry| now < entry.expires);
        Ok(())
    }
}
