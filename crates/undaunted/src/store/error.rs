//! What can go wrong with a store.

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
    #[error("no unknown write has the id {id:?}: it is settled already, in another store, or not the whole id")]
    #[non_exhaustive]
    NotPending {
        /// The id that was given.
        id: String,
    },
    /// The write cannot be said not to have happened, because it may happen yet.
    #[error("write {id} is still running, so it may happen yet: try again once it has ended")]
    #[non_exhaustive]
    StillRunning {
        /// The id that was given.
        id: String,
    },
}
