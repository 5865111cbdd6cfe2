//! A connection to a private file, kept safe from `fork`.

use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, MAIN_DB, OpenFlags};

use super::private::create_private_file;
use crate::store::backend::{Durability, Fault};
use crate::store::per_process::PerProcess;
use crate::sync::lock;

pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// Empty once a forked child has closed its copy.
type Shared = Mutex<Option<Open>>;

static CONNECTIONS: PerProcess<Mutex<Vec<Weak<Shared>>>> = PerProcess::new();

pub(super) struct Database(Arc<Shared>);

struct Open {
    connection: Connection,
    durability: Option<Durability>,
}

impl Database {
    pub(super) fn open(path: &Path) -> Result<Self, Fault> {
        // Held throughout, because closing the new file would cancel the POSIX locks of any thread
        // that had opened it meanwhile.
        let mut connections = lock(CONNECTIONS.get_or_init(Mutex::default));
        close_inherited()?;
        create_private_file(path)?;

        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(path, flags)?;
        if connection.is_readonly(MAIN_DB)? {
            return Err("the file is read-only".into());
        }
        connection.busy_timeout(BUSY_TIMEOUT)?;
        // On macOS, a plain sync stops at the drive's cache.
        connection.pragma_update(None, "fullfsync", true)?;

        let shared = Arc::new(Mutex::new(Some(Open { connection, durability: None })));
        connections.retain(|connection| connection.strong_count() > 0);
        connections.push(Arc::downgrade(&shared));
        Ok(Self(shared))
    }

    pub(super) fn with<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&mut Connection) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut open = lock(&self.0);
        let open = open.as_mut().ok_or("the connection belongs to the parent process")?;
        if open.durability != Some(durability) {
            open.connection.execute_batch(match durability {
                Durability::Synced => "PRAGMA synchronous = FULL",
                Durability::Lax => "PRAGMA synchronous = NORMAL",
            })?;
            open.durability = Some(durability);
        }
        work(&mut open.connection)
    }
}

/// SQLite tracks its file locks for each process, and a child inherits the notes but not the locks.
/// Until the parent's connections are closed here, a new one would rely on locks that it lacks.
fn close_inherited() -> Result<(), Fault> {
    const BUSY: &str = "this process was forked while another thread was using a ledger: fork earlier, or spawn";
    for connections in CONNECTIONS.inherited() {
        for shared in connections.try_lock().map_err(|_| BUSY)?.iter().filter_map(Weak::upgrade) {
            if let Some(open) = shared.try_lock().map_err(|_| BUSY)?.take() {
                open.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
            }
        }
    }
    Ok(())
}
