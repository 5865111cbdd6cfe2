//! Reading the history: the records that are still in force, and the lines that were written as each was settled.

use std::collections::HashMap;

use super::error::StoreError;
use super::session::Session;
use super::slot::{self, Located};
use crate::ledger::record::{Record, State};
use crate::ledger::retention::KEEP_HISTORY;
use crate::ledger::{HistoryEntry, HistoryFilter};

pub(super) fn list(session: &Session, filter: &HistoryFilter) -> Result<Vec<HistoryEntry>, StoreError> {
    let limit = filter.limit.unwrap_or(usize::MAX);
    let keep_latest = |entries: &mut Vec<(u32, HistoryEntry)>| {
        entries.sort_by(|(run_a, a), (run_b, b)| (a.started, &a.id, run_a).cmp(&(b.started, &b.id, run_b)));
        // A scan of Redis may meet a key twice.
        entries.dedup();
        entries.drain(..entries.len().saturating_sub(limit));
    };
    let mut entries = Vec::new();
    visit(session, &mut |_, record, state| {
        entries.extend(Some((record.run, HistoryEntry::of(record, state))).filter(|(_, entry)| filter.admits(entry)));
        if entries.len() > limit.saturating_mul(2) {
            keep_latest(&mut entries);
        }
    })?;
    keep_latest(&mut entries);
    Ok(entries.into_iter().map(|(_, entry)| entry).collect())
}

/// The latest run of each write that is wanted.
pub(super) fn latest(session: &Session, is_wanted: impl Fn(&Record) -> bool) -> Result<Vec<Located>, StoreError> {
    let mut latest: HashMap<String, Located> = HashMap::new();
    visit(session, &mut |slot, record, _| {
        if is_wanted(record) && latest.get(&record.id).is_none_or(|other| other.record.run < record.run) {
            latest.insert(record.id.clone(), Located { slot: slot.to_owned(), record: record.clone() });
        }
    })?;
    Ok(latest.into_values().collect())
}

/// Visits the latest record of each run of each write, with its slot and its state.
fn visit(session: &Session, visitor: &mut dyn FnMut(&str, &Record, &State)) -> Result<(), StoreError> {
    if session.location.is_unused_default() {
        return Ok(());
    }
    session.with_backend(|backend| {
        let now = backend.now()?;
        let mut lines: Vec<Located> = backend.history()?.iter().flat_map(|line| serde_json::from_str(line)).collect();
        lines.retain(|line| now < line.record.changed + KEEP_HISTORY);
        lines.sort_by_key(|line| (line.record.changed, line.record.settlements.len()));
        let run_of = |record: &Record| (record.id.clone(), record.run);
        let mut past: HashMap<_, _> = lines.into_iter().map(|line| (run_of(&line.record), line)).collect();

        backend.scan(&mut |slot, text| {
            for record in slot::read(slot, Some(text), now)? {
                past.remove(&run_of(&record));
                session.with_local_view(backend, now, |view| visitor(slot, &record, record.state(view)));
            }
            Ok(())
        })?;
        past.values().for_each(|Located { slot, record }| visitor(slot, record, &record.state));
        Ok(())
    })
}
