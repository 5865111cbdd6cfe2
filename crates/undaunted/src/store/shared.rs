//! The handle to a ledger, which threads and forked processes share.

use std::ffi::OsStr;
use std::fmt;
use std::sync::{Arc, Mutex};

use super::error::StoreError;
use super::location::Location;
use super::per_process::PerProcess;
use super::session::Session;
use super::{history, settling};
use crate::gate::Gates;
use crate::ledger::{Attribution, HistoryEntry, HistoryFilter, Resolution, UnknownWrite};
use crate::sync::lock;

/// A handle to a ledger. Clones share it, and it may be used on both sides of a `fork`.
///
/// Its methods block. Calls that are made through an executor reach the store from other threads.
///
/// ```
/// use undaunted::ledger::Resolution;
/// use undaunted::store::Store;
///
/// let store = Store::memory();
/// for write in store.pending()? {
///     store.resolve(&write.id, Resolution::NotHappened)?;
/// }
/// # Ok::<(), undaunted::store::StoreError>(())
/// ```
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    location: Location,
    session: PerProcess<Arc<Session>>,
}

impl Store {
    /// Opens a SQLite file, creating it if need be, or names a server by a `redis://` or `rediss://`
    /// URL. A server is not contacted until it is needed. `:memory:` is a new ledger [in memory](Self::memory).
    pub fn open(path_or_url: impl AsRef<OsStr>) -> Result<Self, StoreError> {
        let store = Self::lazy(path_or_url)?;
        store.session().backend()?;
        Ok(store)
    }

    /// As [`open`](Self::open), but without blocking: a file is not touched until it is needed.
    pub fn lazy(path_or_url: impl AsRef<OsStr>) -> Result<Self, StoreError> {
        Location::parse(path_or_url.as_ref()).map(Self::at)
    }

    /// A ledger that ends with the process, and so protects nothing across a crash. For tests.
    pub fn memory() -> Self {
        Self::at(Location::Memory)
    }

    fn at(location: Location) -> Self {
        Self(Arc::new(Shared { location, session: PerProcess::new() }))
    }

    /// Gates by name. With Redis they are shared with every process that uses the same server, while
    /// this store or the set is kept; with any other store they are this process's own.
    ///
    /// With Redis, the first use waits up to a second to hear what the others know.
    pub fn gates(&self) -> Gates {
        self.session().gates().clone()
    }

    /// The writes whose outcome is unknown, oldest first. Nested writes that record one effect are listed as one.
    pub fn pending(&self) -> Result<Vec<UnknownWrite>, StoreError> {
        settling::pending(self.session())
    }

    /// Records whether the unknown write with this id happened, in the name of this process's user. A suspended
    /// write can be given up in the same way.
    pub fn resolve(&self, id: &str, resolution: Resolution) -> Result<UnknownWrite, StoreError> {
        self.resolve_as(id, resolution, &Attribution::default())
    }

    /// As [`resolve`](Self::resolve), with a name and a note for the history.
    pub fn resolve_as(&self, id: &str, resolution: Resolution, by: &Attribution) -> Result<UnknownWrite, StoreError> {
        settling::resolve(self.session(), id, &resolution, by)
    }

    /// Withdraws a mistaken settlement, so that the write is unknown and pending again. Its stored result is dropped.
    pub fn reopen(&self, id: &str, by: &Attribution) -> Result<UnknownWrite, StoreError> {
        settling::reopen(self.session(), id, by)
    }

    /// What has run and how it ended, oldest first. This reads the whole ledger.
    pub fn history(&self, filter: &HistoryFilter) -> Result<Vec<HistoryEntry>, StoreError> {
        history::list(self.session(), filter)
    }

    /// Applies a hook's finding about one run of a write, and returns whether it counted.
    pub(crate) fn settle(&self, write: &UnknownWrite, resolution: &Resolution, hook: &str) -> Result<bool, StoreError> {
        settling::settle(self.session(), write, resolution, &Attribution::new(hook))
    }

    /// Reaches the store, and lists any of its settings that could make it forget a write.
    pub fn warnings(&self) -> Result<Vec<String>, StoreError> {
        if self.0.location.is_unused_default() {
            return Ok(Vec::new());
        }
        self.session().with_backend(|backend| backend.warnings())
    }

    /// Waits until late results and cancellations that have been handed over are recorded. Without
    /// this, a process that exits just after one leaves that write unknown.
    pub fn flush(&self) {
        self.session().workers.flush();
    }

    /// The shell command that settles a write in this store, lacking only its last flag.
    pub fn resolve_command(&self, id: &str) -> String {
        self.0.location.resolve_command(id)
    }

    pub(super) fn session(&self) -> &Arc<Session> {
        self.0.session.get_or_init(|| Arc::new(Session::new(self.0.location.clone())))
    }
}

/// The user's own ledger: `undaunted/ledger.db` under `$XDG_STATE_HOME`, or else under
/// `~/.local/state`. It is not created or opened until a write needs it.
impl Default for Store {
    fn default() -> Self {
        // Executors come and go, and should not each open a connection.
        static LATEST: PerProcess<Mutex<Option<Store>>> = PerProcess::new();
        let location = Location::user_default();
        let mut latest = lock(LATEST.get_or_init(Mutex::default));
        latest.take_if(|store| store.0.location != location);
        latest.get_or_insert_with(|| Self::at(location)).clone()
    }
}

/// The path or URL, without any password.
impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.location.fmt(f)
    }
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Store({self})")
    }
}
