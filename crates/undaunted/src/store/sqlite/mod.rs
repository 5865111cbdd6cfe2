//! Records in a SQLite file that any number of processes on one machine may share.

mod connection;
mod roll;
mod schema;

use std::path::Path;

use rusqlite::{OptionalExtension, TransactionBehavior, params};

use self::connection::Database;
use self::roll::Roll;
use super::backend::{Backend, Change, Durability, Edit, Fault, SWEEP_BATCH, system_time};

pub(super) struct Sqlite {
    database: Database,
    roll: Roll,
}

impl Sqlite {
    pub(super) fn open(path: &Path) -> Result<Self, Fault> {
        let database = Database::open(path)?;
        database.with(Durability::Synced, schema::prepare)?;
        Ok(Self { database, roll: Roll::beside(&path.canonicalize()?) })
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
            match edit(text.as_deref(), system_time())? {
                Change::Keep => 0,
                Change::Remove => transaction.prepare_cached("DELETE FROM slots WHERE slot = ?1")?.execute([slot])?,
                Change::Put(entry) => transaction
                    .prepare_cached(
                        "INSERT INTO slots (slot, unsettled, expires, records) VALUES (?1, ?2, ?3, ?4)
                         ON CONFLICT (slot) DO UPDATE SET unsettled = ?2, expires = ?3, records = ?4",
                    )?
                    .execute(params![slot, entry.unsettled, entry.expires.cast_signed(), entry.text])?,
            };
            Ok(transaction.commit()?)
        })
    }

    fn unsettled(&self) -> Result<Vec<String>, Fault> {
        self.database.with(Durability::Lax, |connection| {
            let mut slots = connection.prepare("SELECT slot FROM slots WHERE unsettled = 1")?;
            Ok(slots.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
        })
    }

    fn sweep(&self) -> Result<(), Fault> {
        self.database.with(Durability::Lax, |connection| {
            // Naming both values of `unsettled` lets the one index serve here too.
            let expired = "DELETE FROM slots WHERE rowid IN
                           (SELECT rowid FROM slots WHERE unsettled IN (0, 1) AND expires <= ?1 LIMIT ?2)";
            connection.prepare_cached(expired)?.execute(params![system_time().cast_signed(), SWEEP_BATCH])?;
            Ok(())
        })
    }

    fn announce(&self, process: &str) -> Result<(), Fault> {
        Ok(self.roll.sign(process)?)
    }

    fn has_ended(&self, process: &str) -> bool {
        self.roll.has_ended(process)
    }
}

/// Creates a directory, and any above it, for the owner alone.
fn create_private_directory(path: &Path) -> std::io::Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)
}
