//! Where the ledger's records are kept: in memory, in a SQLite file, or in Redis.
//!
//! A backend only reads and replaces the records under one key, atomically. What the records mean
//! is decided in [`ledger`](crate::ledger), so every backend keeps the same promise.

mod backend;
mod error;
pub(crate) mod handle;
mod liveness;
mod location;
mod memory;
mod per_process;
#[cfg(feature = "redis")]
pub(crate) mod redis;
mod session;
#[cfg(feature = "sqlite")]
mod sqlite;
pub(crate) use self::handle as ticket;
mod workers;

use std::ffi::OsStr;
use std::fmt;
use std::sync::{Arc, Mutex};

use self::backend::Durability;
pub use self::error::StoreError;
use self::location::Location;
use self::per_process::PerProcess;
use self::session::Session;
use crate::gate::Gates;
use crate::ledger::presence::Witness;
use crate::ledger::record::{Record, State};
use crate::ledger::{Resolution, UnknownWrite, endings};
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
    /// URL. A server is not contacted until it is needed.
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

    /// The writes whose outcome is unknown, oldest first.
    pub fn pending(&self) -> Result<Vec<UnknownWrite>, StoreError> {
        self.unsettled(|record, witness| *record.state(witness) == State::Unknown || record.is_abandoned(witness))
    }

    /// Records whether the unknown write with this id happened. A suspended write can be given up
    /// in the same way.
    pub fn resolve(&self, id: &str, resolution: Resolution) -> Result<UnknownWrite, StoreError> {
        let write = self.unsettled(|_, _| true)?.into_iter().find(|write| write.id == id);
        let write = write.ok_or_else(|| StoreError::NotPending { id: id.to_owned() })?;
        if self.settle(&write, &resolution)? {
            Ok(write)
        } else if self.resolution(&write)?.is_some() {
            Err(StoreError::NotPending { id: write.id })
        } else {
            Err(StoreError::StillRunning { id: write.id })
        }
    }

    /// Applies a finding about one run of a write, and returns whether it counted.
    pub(crate) fn settle(&self, write: &UnknownWrite, resolution: &Resolution) -> Result<bool, StoreError> {
        self.session().update(&write.slot, Durability::Synced, |records, witness| {
            let record = records.iter_mut().find(|record| record.id == write.id && record.run == write.run);
            record.is_some_and(|record| endings::resolve(record, resolution, witness))
        })
    }

    /// How a write that was unknown has been settled since, by a person or by its late result.
    fn resolution(&self, write: &UnknownWrite) -> Result<Option<Resolution>, StoreError> {
        self.session().update(&write.slot, Durability::Lax, |records, _| {
            match &records.iter().find(|record| record.id == write.id)?.state {
                State::Done(receipt) => Some(Resolution::Happened(receipt.clone())),
                State::Failed => Some(Resolution::NotHappened),
                _ => None,
            }
        })
    }

    fn unsettled(&self, wanted: impl Fn(&Record, &Witness) -> bool) -> Result<Vec<UnknownWrite>, StoreError> {
        if self.0.location.is_unused_default() {
            return Ok(Vec::new());
        }
        let session = self.session();
        let mut writes = Vec::new();
        for slot in session.with_backend(|backend| backend.unsettled())? {
            writes.extend(session.update(&slot, Durability::Lax, |records, witness| {
                let records = records.iter().filter(|record| !record.is_settled() && wanted(record, witness));
                records
                    .map(|record| UnknownWrite {
                        still_running: record.is_abandoned(witness),
                        ..record.describe(&slot)
                    })
                    .collect::<Vec<_>>()
            })?);
        }
        writes.sort_by_key(|write| write.started);
        Ok(writes)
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

    fn session(&self) -> &Arc<Session> {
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
