//! Records in a SQLite file that any number of processes on one machine may share.

mod connection;
mod private;
mod process_locks;
mod schema;

use std::path::Path;

use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

use self::connection::Database;
use self::process_locks::ProcessLocks;
use super::backend::{Backend, Change, Durability, Edit, Entry, Fault, Prune, SWEEP_BATCH, Visit, system_time};
use crate::ledger::retention::{KEEP_HISTORY, MAX_HISTORY};

pub(super) struct Sqlite {
    database: Database,
    process_locks: ProcessLocks,
}

impl Sqlite {
    pub(super) fn open(path: &Path) -> Result<Self, Fault> {
        let database = Database::open(path)?;
        database.with(Durability::Synced, schema::prepare)?;
        Ok(Self { database, process_locks: ProcessLocks::beside(&path.canonicalize()?) })
    }
}

impl Backend for Sqlite {
    fn update(&self, slot: &str, durability: Durability, edit: Edit) -> Result<(), Fault> {
        self.database.with(durability, |connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let text: Option<String> = transaction
                .prepare_cached("SELECT records FROM slots WHERE slot = ?1")?
                .query_row([slot], |row| row.get(0))
                .optional()?;
            let now = system_time();
            if let Change::Replace { entry, history } = edit(text.as_deref(), now)? {
                replace(&transaction, slot, entry)?;
                for line in history {
                    let append = "INSERT INTO history (added, line) VALUES (?1, ?2)";
                    transaction.prepare_cached(append)?.execute(params![now.cast_signed(), line])?;
                }
            }
            Ok(transaction.commit()?)
        })
    }

    fn unsettled(&self) -> Result<Vec<String>, Fault> {
        self.database.with(Durability::Lax, |connection| {
            let mut slots = connection.prepare("SELECT slot FROM slots WHERE unsettled = 1")?;
            Ok(slots.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
    }

    fn scan(&self, visit: Visit) -> Result<(), Fault> {
        let mut after = 0;
        loop {
            let page: Vec<(i64, String, String)> = self.database.with(Durability::Lax, |connection| {
                let page = "SELECT rowid, slot, records FROM slots WHERE rowid > ?1 ORDER BY rowid LIMIT ?2";
                let mut page = connection.prepare_cached(page)?;
                Ok(page.query_map(params![after, SWEEP_BATCH], |row| row.try_into())?.collect::<Result<_, _>>()?)
            })?;
            let Some(&(last, ..)) = page.last() else { return Ok(()) };
            page.iter().try_for_each(|(_, slot, text)| visit(slot, text))?;
            after = last;
        }
    }

    fn history(&self) -> Result<Vec<String>, Fault> {
        self.database.with(Durability::Lax, |connection| {
            let mut lines = connection.prepare("SELECT line FROM history")?;
            Ok(lines.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
    }

    fn sweep(&self, prune: Prune) -> Result<(), Fault> {
        self.database.with(Durability::Lax, |connection| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let now = system_time();
            // Naming both values of `unsettled` lets the one index serve here too.
            let left: Vec<(String, Option<Entry>)> = transaction
                .prepare_cached("SELECT slot, records FROM slots WHERE unsettled IN (0, 1) AND expires <= ?1 LIMIT ?2")?
                .query_map(params![now.cast_signed(), SWEEP_BATCH], |row| {
                    Ok((row.get(0)?, prune(&row.get::<_, String>(1)?, now)))
                })?
                .collect::<Result<_, _>>()?;
            left.into_iter().try_for_each(|(slot, entry)| replace(&transaction, &slot, entry))?;

            let oldest = now.saturating_sub(KEEP_HISTORY).cast_signed();
            transaction
                .prepare_cached(
                    "DELETE FROM history WHERE rowid < (SELECT min(rowid) FROM history) + ?1 AND added <= ?2",
                )?
                .execute(params![SWEEP_BATCH, oldest])?;
            transaction
                .prepare_cached("DELETE FROM history WHERE rowid <= (SELECT max(rowid) FROM history) - ?1")?
                .execute([MAX_HISTORY as i64])?;
            Ok(transaction.commit()?)
        })
    }

    fn announce(&self, process: &str) -> Result<(), Fault> {
        Ok(self.process_locks.register(process)?)
    }

    fn has_ended(&self, process: &str) -> bool {
        self.process_locks.has_ended(process)
    }
}

fn replace(connection: &Connection, slot: &str, entry: Option<Entry>) -> rusqlite::Result<()> {
    let put = "INSERT INTO slots (slot, unsettled, expires, records) VALUES (?1, ?2, ?3, ?4)
               ON CONFLICT (slot) DO UPDATE SET unsettled = ?2, expires = ?3, records = ?4";
    match entry {
        Some(Entry { text, due, unsettled, .. }) => {
            connection.prepare_cached(put)?.execute(params![slot, unsettled, due.cast_signed(), text])?
        }
        None => connection.prepare_cached("DELETE FROM slots WHERE slot = ?1")?.execute([slot])?,
    };
    Ok(())
}
