//! The ledger as plain data: a write's description, the pending writes, and settling one.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde_json::{Value, json};
use undaunted::ledger::{Attribution, Receipt, Resolution, UnknownWrite, Write};
use undaunted::store::{Store, StoreError};

use crate::call::ANY_REPEAT;
use crate::error::InvalidInput;

/// One call of a tool that has side effects. Times are in seconds.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WriteOptions {
    operation: String,
    arguments: Value,
    /// The arguments that JSON does not hold exactly, which a later check must not be given.
    inexact: Vec<String>,
    key: Option<String>,
    scope: String,
    call_id: Option<String>,
    unknown_hold: Option<f64>,
    keep_for: Option<f64>,
    /// Since 1970.
    made_at: Option<f64>,
    labels: BTreeMap<String, String>,
    /// The id of the write that this one is made inside.
    within: Option<String>,
}

impl WriteOptions {
    /// The write that these options describe.
    pub fn into_write(self) -> Result<Write, InvalidInput> {
        let duration =
            |name, seconds| Duration::try_from_secs_f64(seconds).map_err(|error| InvalidInput::of(name, error));
        let mut write = Write::new(self.operation, &self.arguments).with_scope(self.scope);
        if let Value::Object(arguments) = &self.arguments {
            write = write.with_kept_arguments(arguments, &self.inexact);
        }
        if let Some(hold) = self.unknown_hold {
            write = write.with_unknown_hold(duration("unknown_hold", hold)?);
        }
        if let Some(keep_for) = self.keep_for {
            write = write.with_keep_for(duration("keep_for", keep_for)?);
        }
        if let Some(made_at) = self.made_at {
            let made_at = SystemTime::UNIX_EPOCH.checked_add(duration("made_at", made_at)?);
            write = made_at.into_iter().fold(write, Write::made_at);
        }
        write = self.key.into_iter().fold(write, Write::with_key);
        write = self.within.into_iter().fold(write, Write::within);
        write = self.labels.iter().fold(write, |write, (name, value)| write.with_label(name, value));
        Ok(match self.call_id {
            Some(id) => write.with_call_id(id),
            None => write.continuing(ANY_REPEAT),
        })
    }
}

/// What somebody says of a write in doubt.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settlement {
    id: String,
    /// `None` withdraws an earlier settlement.
    happened: Option<bool>,
    result: Option<String>,
    /// By default, the user who is running this process.
    by: Option<String>,
    note: Option<String>,
}

/// Why the ledger did not do as it was asked.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct LedgerError {
    /// `no_such_write`, `already_settled`, `still_running`, `cannot_reopen` or `unusable`.
    pub reason: &'static str,
    /// For the user.
    pub message: String,
}

impl From<StoreError> for LedgerError {
    fn from(error: StoreError) -> Self {
        let reason = match error {
            StoreError::NotPending { settled: None, .. } => "no_such_write",
            StoreError::NotPending { .. } => "already_settled",
            StoreError::StillRunning { .. } => "still_running",
            StoreError::CannotReopen { .. } => "cannot_reopen",
            _ => "unusable",
        };
        Self { reason, message: error.to_string() }
    }
}

/// The writes in doubt, oldest first, as `undaunted pending --json` gives them and with their `arguments`. This blocks.
pub fn pending(store: &Store) -> Result<Value, LedgerError> {
    Ok(store.pending()?.iter().map(describe).collect())
}

/// Settles or reopens a write, and describes it. This blocks.
pub fn settle(store: &Store, settlement: Settlement) -> Result<Value, LedgerError> {
    let Settlement { id, happened, result, by, note } = settlement;
    let by = note.iter().fold(by.map_or_else(Attribution::default, Attribution::new), Attribution::with_note);
    let receipt = result.map_or_else(Receipt::without_result, Receipt::new);
    let write = match happened {
        Some(true) => store.resolve_as(&id, Resolution::Happened(receipt), &by),
        Some(false) => store.resolve_as(&id, Resolution::NotHappened, &by),
        None => store.reopen(&id, &by),
    };
    Ok(describe(&write?))
}

fn describe(write: &UnknownWrite) -> Value {
    let mut fields = json!(write);
    fields["labels"] = json!(write.labels);
    fields["arguments"] = json!(write.arguments);
    fields["includes"] = write.includes.iter().map(describe).collect();
    fields
}
