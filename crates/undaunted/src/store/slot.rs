//! The text in which a backend keeps the records under one key, and the lines of the history.

use serde::{Deserialize, Serialize};

use super::backend::{Change, Entry, Fault};
use crate::ledger::record::Record;
use crate::ledger::retention;
use crate::ledger::time::Millis;

/// A record, and the slot that it is or was in.
#[derive(Serialize, Deserialize)]
pub(super) struct Located {
    pub(super) slot: String,
    pub(super) record: Record,
}

/// The records in a slot's text that have not expired.
pub(super) fn read(slot: &str, text: Option<&str>, now: Millis) -> Result<Vec<Record>, Fault> {
    let mut records = text.map_or(Ok(Vec::new()), serde_json::from_str).map_err(|error| {
        // The parser's own message could quote a stored result.
        format!("the records under {slot} are damaged at byte {}", error.column())
    })?;
    retention::prune(&mut records, now);
    Ok(records)
}

/// What to do to a slot that held `before`, so that it holds these records. Those that have just been settled are
/// added to the history in the same step.
pub(super) fn change(slot: &str, before: Option<&str>, records: Vec<Record>, now: Millis) -> Result<Change, Fault> {
    let entry = entry(&records, now)?;
    if before == entry.as_ref().map(|entry| &*entry.text) {
        return Ok(Change::Keep);
    }
    let settled = records.into_iter().filter(|record| record.has_changed && record.is_settled());
    let history = settled.map(|mut record| {
        record.forget_contents();
        (record.caller, record.calls) = (None, Vec::new());
        serde_json::to_string(&Located { slot: slot.to_owned(), record })
    });
    Ok(Change::Replace { entry, history: history.collect::<Result<_, _>>()? })
}

/// What is left of a slot that is due for pruning. Nothing is left of one that cannot be read.
pub(super) fn pruned(text: &str, now: Millis) -> Option<Entry> {
    entry(&read("", Some(text), now).ok()?, now).ok()?
}

fn entry(records: &[Record], now: Millis) -> Result<Option<Entry>, Fault> {
    let due = records.iter().map(|record| retention::next_pruning(record, now)).min();
    let Some((due, expires)) = due.zip(records.iter().map(retention::expiry).max()) else { return Ok(None) };
    let unsettled = !records.iter().all(Record::is_settled);
    Ok(Some(Entry { text: serde_json::to_string(records)?, due, expires, unsettled }))
}
