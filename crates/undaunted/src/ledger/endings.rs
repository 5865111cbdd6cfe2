//! How a record is settled: by its runner, by a person, who may take that back, and by handing its result over.

use super::outcome::{Ending, Resolution};
use super::presence::LocalView;
use super::record::{Record, State};
use super::retention::{MAX_SETTLEMENTS, lapse};
use super::settlement::{Attribution, Finding};
use super::time::Millis;

/// Records how the run that holds token `runner` ended.
///
/// Returns whether this contradicts a finding that the write had not happened, on the strength of
/// which it may have been sent again.
pub(crate) fn finish(record: &mut Record, runner: u64, ending: &Ending, view: &LocalView) -> bool {
    let is_current = matches!(&record.state, State::Running(current) if view.is(current, runner));
    let contradicts = !is_current && !matches!(record.state, State::Done(_)) && matches!(ending, Ending::Done(_));
    let state = match (ending, &record.state) {
        (_, State::Done(first)) if first.result().is_some() => return false,
        // A result is a fact, however late it comes.
        (Ending::Done(receipt), _) => State::Done(receipt.clone()),
        // A run that was taken over or settled meanwhile can change the record only by bringing a result.
        _ if !is_current => return false,
        (Ending::Failed, _) => State::Failed,
        (Ending::Suspended(token), _) => State::Suspended(token.clone()),
        (Ending::Unknown, _) => State::Unknown,
    };
    if !is_current || record.is_abandoned(view) {
        record.doubted = record.doubted.or(Some(record.last_heard()));
    }
    if record.key.is_some() || !matches!(state, State::Done(_)) {
        record.caller = None;
    }
    record.enter(state, view.now);
    if record.is_settled() && record.settlements.is_empty() {
        record.arguments = None;
    }
    contradicts
}

/// Applies a finding, and returns whether it counted. "Did not happen" does not count while the
/// write is running, since it may happen yet.
pub(crate) fn resolve(record: &mut Record, resolution: &Resolution, by: &Attribution, view: &LocalView) -> bool {
    let state = match (resolution, record.state(view)) {
        (_, State::Done(_)) | (Resolution::NotHappened, State::Running(_) | State::Failed) => return false,
        (Resolution::Happened(receipt), _) => State::Done(receipt.clone()),
        (Resolution::NotHappened, _) => State::Failed,
    };
    record.doubted = Some(record.last_heard());
    record.enter(state, view.now);
    note(record, resolution.into(), by, view.now);
    true
}

pub(crate) fn note(record: &mut Record, finding: Finding, by: &Attribution, now: Millis) {
    if record.settlements.len() == MAX_SETTLEMENTS {
        record.settlements.remove(0);
    }
    record.settlements.push(by.of(finding, now));
}

/// Withdraws the finding that settled a write, which is then unknown again. `settled` is its latest record, which only
/// the history may still have. The error says why that cannot be done.
pub(crate) fn reopen(
    records: &mut Vec<Record>,
    settled: &Record,
    by: &Attribution,
    now: Millis,
) -> Result<Record, &'static str> {
    let index = records.iter().position(|record| record.id == settled.id);
    let mut record = index.map_or(settled, |index| &records[index]).clone();
    match (&record.state, record.settlements.last().map(|settlement| settlement.finding)) {
        (State::Done(_), Some(Finding::Happened)) | (State::Failed, Some(Finding::NotHappened)) => {}
        (State::Done(_) | State::Failed, _) => return Err("its latest run ended with an outcome of its own"),
        _ => return Err("it is not settled"),
    }
    if record.key.is_some() && records.iter().any(|other| other.id != record.id && holds_key(other, now)) {
        return Err("a later write has taken its key");
    }
    record.enter(State::Unknown, now);
    (record.delivered, record.caller) = (false, None);
    note(&mut record, Finding::Reopened, by, now);
    records.retain(|other| other.id != record.id);
    records.push(record.clone());
    Ok(record)
}

/// Whether a call that was made at this time, under the record's explicit key, is a repeat of that write.
pub(super) fn holds_key(record: &Record, made: Millis) -> bool {
    match record.state {
        State::Failed => false,
        State::Done(_) => made < lapse(record),
        _ => true,
    }
}

/// Notes that the caller who ran a write under a derived key has its answer. A record that nobody
/// else can ask about has then served its purpose.
pub(crate) fn deliver(records: &mut Vec<Record>, id: &str) {
    records.retain_mut(|record| {
        if record.id != id || !record.is_settled() {
            return true;
        }
        record.delivered = true;
        record.caller = None;
        record.repeats > 0 || (matches!(record.state, State::Done(_)) && !record.calls.is_empty())
    });
}

/// Takes back a delivery, because the caller left just as the result was handed over.
pub(crate) fn undeliver(records: &mut Vec<Record>, delivered: &Record) {
    records.retain(|record| record.id != delivered.id);
    records.push(Record { delivered: false, caller: None, ..delivered.clone() });
}
