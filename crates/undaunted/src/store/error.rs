//! What can go wrong with a store.

use crate::ledger::{Finding, HistoryEntry, WriteState};

/// A store could not do what was asked. The text never holds a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// The store is out of reach, unwritable, damaged, or from a newer release.
    #[error("cannot use the ledger at {store}: {cause}")]
    #[non_exhaustive]
    Unusable {
        /// Its path or URL.
        store: String,
        /// What is wrong with it.
        cause: String,
    },
    /// No write with this id is waiting to be resolved.
    #[error("{}", not_pending(id, settled.as_deref()))]
    #[non_exhaustive]
    NotPending {
        /// The id that was given.
        id: String,
        /// The write, if it is settled already. `None` if the ledger does not know the id.
        settled: Option<Box<HistoryEntry>>,
    },
    /// The write cannot be said not to have happened, because it may happen yet.
    #[error("write {id} is still running, so it may happen yet: try again once it has ended")]
    #[non_exhaustive]
    StillRunning {
        /// The id that was given.
        id: String,
    },
    /// The write has no settlement that could be withdrawn.
    #[error("write {id} cannot be reopened: {reason}")]
    #[non_exhaustive]
    CannotReopen {
        /// The id that was given.
        id: String,
        /// Why not.
        reason: String,
    },
}

fn not_pending(id: &str, settled: Option<&HistoryEntry>) -> String {
    let Some(write) = settled else {
        return format!("no write has the id {id:?}: it is in another store, has expired, or is not the whole id");
    };
    let how = match (write.state, write.settlements.last()) {
        (WriteState::Done, Some(last)) if last.finding == Finding::Happened => last.to_string(),
        (WriteState::Failed, Some(last)) if last.finding == Finding::NotHappened => last.to_string(),
        (state, _) => {
            format!(
                "settled by its latest run, as {state}, at {}",
                humantime::format_rfc3339_seconds(write.changed_at())
            )
        }
    };
    format!("write {id} was already {how}, so nothing was changed")
}
