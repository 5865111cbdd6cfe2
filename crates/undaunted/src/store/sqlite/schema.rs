//! The file's layout. Every later release must open it.

use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, TransactionBehavior};

use super::connection::BUSY_TIMEOUT;
use crate::store::backend::{Fault, newer_format};

/// "UNDT", in the file's header.
const APPLICATION_ID: i32 = 0x554E_4454;
const VERSION: u32 = 1;

/// `expires` is when a slot is next due to be pruned, which may or may not leave anything of it.
const TABLES: &str = "
    CREATE TABLE slots (
        slot TEXT NOT NULL UNIQUE,
        unsettled INTEGER NOT NULL,
        expires INTEGER NOT NULL,
        records TEXT NOT NULL
    ) STRICT;
    CREATE INDEX slots_by_expiry ON slots (unsettled, expires);";

/// A file from release 0.1 lacks this table. That release ignores it, so adding it leaves the version as it is.
const HISTORY: &str = "CREATE TABLE IF NOT EXISTS history (added INTEGER NOT NULL, line TEXT NOT NULL) STRICT";

/// Lays out an empty file. Any file that this release cannot use is refused before it is changed.
pub(super) fn prepare(connection: &mut Connection) -> Result<(), Fault> {
    if is_empty(connection)? {
        // A commit rewrites a few whole pages for the sake of one short record.
        connection.pragma_update(None, "page_size", 1024)?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if is_empty(&transaction)? {
            transaction.execute_batch(TABLES)?;
            transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
            transaction.pragma_update(None, "user_version", VERSION)?;
        }
        transaction.commit()?;
    }
    use_write_ahead_log(connection)?;
    Ok(connection.execute_batch(HISTORY)?)
}

fn is_empty(connection: &Connection) -> Result<bool, Fault> {
    let header = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
                  FROM pragma_application_id, pragma_user_version";
    match connection.query_row(header, [], |row| <(i32, u32, i64)>::try_from(row))? {
        (0, 0, 0) => Ok(true),
        (APPLICATION_ID, VERSION, _) => Ok(false),
        (APPLICATION_ID, version, _) if version > VERSION => Err(newer_format(version, VERSION)),
        _ => Err("it is some other SQLite database: name another file".into()),
    }
}

/// SQLite does not wait for the lock that this takes, and several processes may be starting at once.
fn use_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    let began = Instant::now();
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && began.elapsed() < BUSY_TIMEOUT =>
            {
                std::thread::sleep(Duration::from_millis(5));
            }
            result => return result,
        }
    }
}
