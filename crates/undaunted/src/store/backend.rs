//! The little that a place to keep records has to offer.

use std::time::SystemTime;

use crate::ledger::time::Millis;

/// What went wrong, before it is said where.
pub(super) type Fault = Box<dyn std::error::Error + Send + Sync>;

/// Given a slot's text, if it has any, and the time. It may be called again if another process got
/// there first; only the last answer counts.
pub(super) type Edit<'a> = &'a mut dyn FnMut(Option<&str>, Millis) -> Result<Change, Fault>;

/// Given the text of a slot that is due, and the time, says what is left of it.
pub(super) type Prune = fn(&str, Millis) -> Option<Entry>;

/// Given a slot's name and its text.
pub(super) type Visit<'a> = &'a mut dyn FnMut(&str, &str) -> Result<(), Fault>;

/// A map from slots to text, in which one slot can be changed atomically, and a bounded list of lines of history.
pub(super) trait Backend: Send + Sync {
    fn update(&self, slot: &str, durability: Durability, edit: Edit) -> Result<(), Fault>;

    /// The slots whose entries are marked as unsettled.
    fn unsettled(&self) -> Result<Vec<String>, Fault>;

    /// Visits every slot, without holding up updates meanwhile.
    fn scan(&self, visit: Visit) -> Result<(), Fault>;

    /// The lines of the history, in any order.
    fn history(&self) -> Result<Vec<String>, Fault>;

    /// Prunes the entries that are due, and trims the history: at least [`SWEEP_BATCH`] of each, if there are that many.
    fn sweep(&self, prune: Prune) -> Result<(), Fault>;

    fn now(&self) -> Result<Millis, Fault> {
        Ok(system_time())
    }

    /// Called before records name this process, so that others can tell when it has ended.
    fn announce(&self, _process: &str) -> Result<(), Fault> {
        Ok(())
    }

    /// Whether a process is known for certain to have ended. Otherwise its leases have to run out.
    fn has_ended(&self, _process: &str) -> bool {
        false
    }

    /// Settings that could make the backend forget a write.
    fn warnings(&self) -> Result<Vec<String>, Fault> {
        Ok(Vec::new())
    }
}

pub(super) const SWEEP_BATCH: u32 = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Durability {
    /// On disk before the update returns.
    Synced,
    /// May be lost with the machine's power: for changes whose loss cannot repeat a write.
    Lax,
}

pub(super) enum Change {
    Keep,
    /// With no entry, the slot is removed. The lines are added to the history in the same step.
    Replace {
        entry: Option<Entry>,
        history: Vec<String>,
    },
}

#[derive(Default)]
pub(super) struct Entry {
    pub(super) text: String,
    /// When part of the text is next to be dropped.
    pub(super) due: Millis,
    /// When all of it is.
    #[cfg_attr(not(feature = "redis"), expect(dead_code, reason = "only Redis drops entries by itself"))]
    pub(super) expires: Millis,
    pub(super) unsettled: bool,
}

/// The clock of a backend that lives on this machine.
pub(super) fn system_time() -> Millis {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as Millis)
}

#[cfg(any(feature = "sqlite", feature = "redis"))]
pub(super) fn newer_format(found: u32, ours: u32) -> Fault {
    format!("a newer release wrote it (format {found}; this one reads {ours}): upgrade Undaunted").into()
}
