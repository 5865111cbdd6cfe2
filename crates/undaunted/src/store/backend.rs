//! The little that a place to keep records has to offer.

use std::time::SystemTime;

use crate::ledger::record::Millis;

/// What went wrong, before it is said where.
pub(super) type Fault = Box<dyn std::error::Error + Send + Sync>;

/// Given a slot's text, if it has any, and the time. It may be called again if another process got
/// there first; only the last answer counts.
pub(super) type Edit<'a> = &'a mut dyn FnMut(Option<&str>, Millis) -> Result<Change, Fault>;

/// A map from slots to text, in which one slot can be changed atomically.
pub(super) trait Backend: Send + Sync {
    fn update(&self, slot: &str, durability: Durability, edit: Edit) -> Result<(), Fault>;

    /// The slots whose entries are marked as unsettled.
    fn unsettled(&self) -> Result<Vec<String>, Fault>;

    /// Removes expired entries: at least [`SWEEP_BATCH`] of them, if there are that many.
    fn sweep(&self) -> Result<(), Fault>;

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
    Remove,
    Put(Entry),
}

pub(super) struct Entry {
    pub(super) text: String,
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
