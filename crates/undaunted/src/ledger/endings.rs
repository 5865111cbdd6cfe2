//! How a record is settled: by its runner, by a person, and by handing its result over.

use super::presence::Witness;
use super::record::{Record, State};
use super::{Ending, Resolution};

/// Records how the run that holds token `runner` ended.
///
/// Returns whether this contradicts a finding that the write had not happened, on the strength of
/// which it may have been sent again.
pub(crate) fn finish(record: &mut Record, runner: u64, ending: &Ending, witness: &Witness) -> bool {
    let is_current = matches!(&record.state, State::Running(current) if witness.is(current, runner));
    let contradicts = !is_current && !matches!(record.state, State::Done(_)) && matches!(ending, Ending::Done(_));
    let state = match (ending, &record.state) {
        (_, State::Done(first)) if first.result().is_some() => return false,
        // A result is a fact, however late it comes.
        (Ending::Done(receipt), _) => State::Done(receipt.clone()),
        // Anything else speaks only of a run that has been overtaken.
        _ if !is_current => return false,
        (Ending::Failed, _) => State::Failed,
        (Ending::Suspended(token), _) => State::Suspended(token.clone()),
        (Ending::Unknown, _) => State::Unknown,
    };
    if record.key.is_some() || !matches!(state, State::Done(_)) {
        record.caller = None;
    }
    record.enter(state, witness.now);
    contradicts
}

/// Applies a finding, and returns whether it counted. "Did not happen" does not count while the
/// write is running, since it may happen yet.
pub(crate) fn resolve(record: &mut Record, resolution: &Resolution, witness: &Witness) -> bool {
    let state = match (resolution, record.state(witness)) {
        (_, State::Done(_)) | (Resolution::NotHappened, State::Running(_) | State::Failed) => return false,
        (Resolution::Happened(receipt), _) => State::Done(receipt.clone()),
        (Resolution::NotHappened, _) => State::Failed,
    };
    record.enter(state, witness.now);
    true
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
