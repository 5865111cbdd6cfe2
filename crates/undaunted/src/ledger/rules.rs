//! May this write run (again)?
//!
//! | The record is | The same write¹ | A repeat under a derived key |
//! |---|---|---|
//! | running | joins it | joins it if its caller has gone; else a new write |
//! | done | gets the result | gets the result if nobody has; else a new write |
//! | failed | runs | runs |
//! | suspended | runs if it is the continuation; else refused | a new write |
//! | unknown | refused² | refused² during `unknown_hold`; then a new write |
//!
//! ¹ By its explicit key, its call id or its continuation token. Other arguments are a conflict.
//! ² Unless it goes to the same receiver, and that deduplicates by the key.
//!
//! `unknown_hold` and `keep_for` are measured to when a call was made, not to when it runs. So a call that waits for
//! an approval does not become a new write by waiting. A call id outlasts both.

use super::endings::holds_key;
use super::outcome::Receipt;
use super::presence::{Liveness, LocalView};
use super::record::{Record, State};
use super::retention::{MAX_CALL_IDS, lapse};
use super::time::{DAY, Millis, millis};
use super::write::Write;

/// A call that wants to run a write. It may have to ask several times.
pub(crate) struct Claimant<'a> {
    pub(crate) write: &'a Write,
    /// The tokens that stand for it as a caller and, if it may run, as the runner.
    pub(crate) caller: u64,
    pub(crate) runner: u64,
    /// When it first asked.
    pub(crate) arrived: Millis,
    /// When its caller decided on it, which is no later than that.
    pub(crate) made: Millis,
    /// The record that it was matched with when it last asked.
    pub(crate) following: Option<&'a str>,
    /// The id for a new record.
    pub(crate) new_id: &'a str,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Ruling {
    /// Send it. If `in_doubt`, an earlier run may have taken effect, and only the receiver's
    /// deduplication makes this one safe.
    Run {
        in_doubt: bool,
    },
    /// Ask again shortly.
    Wait,
    Done(Receipt),
    Unknown,
    Suspended,
    Conflict,
    /// A conflict with a write that is in doubt.
    Reworded,
}

/// Rules on a claim, given the records under its key. Also says which record the ruling is about.
pub(crate) fn claim(records: &mut Vec<Record>, claimant: &Claimant, view: &LocalView) -> (Ruling, Option<usize>) {
    let write = claimant.write;
    let Some(index) = same_write(records, claimant).or_else(|| repeated_write(records, claimant, view)) else {
        // A process killed a moment ago still looks like a caller who is waiting.
        if records
            .iter()
            .any(|record| is_owed(record, claimant, view) && caller(record, claimant, view) == Liveness::Unproven)
        {
            return (Ruling::Wait, None);
        }
        return (Ruling::Run { in_doubt: false }, Some(begin(records, claimant, view)));
    };

    let record = &mut records[index];
    if record.fingerprint != write.fingerprint {
        let is_in_doubt = *record.state(view) == State::Unknown || record.is_abandoned(view);
        return (if is_in_doubt { Ruling::Reworded } else { Ruling::Conflict }, Some(index));
    }
    let ruling = match record.state(view) {
        State::Running(_) => Ruling::Wait,
        State::Done(receipt) => Ruling::Done(receipt.clone()),
        State::Failed => Ruling::Run { in_doubt: false },
        State::Suspended(_) if continues(record, write) || has_call_id(record, write) => {
            Ruling::Run { in_doubt: false }
        }
        State::Suspended(_) => Ruling::Suspended,
        State::Unknown if is_deduplicated(record, write, view.now) => Ruling::Run { in_doubt: true },
        State::Unknown => Ruling::Unknown,
    };

    if write.key.is_none() {
        record.repeats += u32::from(claimant.following != Some(&record.id));
        record.delivered |= matches!(ruling, Ruling::Done(_));
    }
    if !has_call_id(record, write) && record.calls.len() < MAX_CALL_IDS {
        record.calls.extend(write.call.clone());
    }
    if let Ruling::Run { .. } = ruling {
        start(record, claimant, view);
    }
    (ruling, Some(index))
}

/// The record of this very write. A record of a failed run is ignored, since it forbids nothing.
fn same_write(records: &[Record], claimant: &Claimant) -> Option<usize> {
    let write = claimant.write;
    let find = |matches: &dyn Fn(&Record) -> bool| {
        records.iter().position(|record| record.state != State::Failed && matches(record))
    };
    find(&|record| claimant.following == Some(&record.id) || has_call_id(record, write))
        .or_else(|| records.iter().rposition(|record| write.key.is_some() && holds_key(record, claimant.made)))
        .or_else(|| find(&|record| continues(record, write)))
}

/// Under a derived key, an earlier write that never gave its caller an answer.
fn repeated_write(records: &[Record], claimant: &Claimant, view: &LocalView) -> Option<usize> {
    if claimant.write.key.is_some() {
        return None;
    }
    let unanswered = (0..records.len())
        .filter(|&index| is_owed(&records[index], claimant, view))
        .filter(|&index| caller(&records[index], claimant, view) == Liveness::Gone)
        .min_by_key(|&index| records[index].repeats);
    unanswered.or_else(|| records.iter().position(|record| was_held(record, claimant, view)))
}

/// Whether it has, or will have, a result that nobody has been given.
fn is_owed(record: &Record, claimant: &Claimant, view: &LocalView) -> bool {
    match record.state(view) {
        State::Running(_) => !record.delivered,
        State::Done(_) => !record.delivered && claimant.made < lapse(record),
        _ => false,
    }
}

/// Whether the call was made while this write was in doubt, and within the hold on repeats.
fn was_held(record: &Record, claimant: &Claimant, view: &LocalView) -> bool {
    let doubted = match record.state(view) {
        State::Unknown => Some(record.last_heard()),
        State::Done(_) if claimant.made < record.changed => record.doubted,
        _ => None,
    };
    doubted.is_some_and(|doubted| claimant.made.saturating_sub(doubted) < millis(claimant.write.unknown_hold))
}

fn caller(record: &Record, claimant: &Claimant, view: &LocalView) -> Liveness {
    record.caller.as_ref().map_or(Liveness::Gone, |caller| view.liveness(caller, claimant.arrived))
}

fn has_call_id(record: &Record, write: &Write) -> bool {
    write.call.as_ref().is_some_and(|call| record.calls.contains(call))
}

fn continues(record: &Record, write: &Write) -> bool {
    matches!(&record.state, State::Suspended(token) if write.continuation.as_ref() == Some(token))
}

/// Receivers forget keys too, commonly after a day.
fn is_deduplicated(record: &Record, write: &Write, now: Millis) -> bool {
    write.receiver.is_some() && record.receiver == write.receiver && now.saturating_sub(record.started) < DAY
}

/// Records a write that nothing stands in the way of.
fn begin(records: &mut Vec<Record>, claimant: &Claimant, view: &LocalView) -> usize {
    let write = claimant.write;
    // A deliberate repeat supersedes unknown writes: if one is resolved later, its result goes to no caller.
    for record in records.iter_mut().filter(|record| *record.state(view) == State::Unknown) {
        record.delivered = true;
    }
    // A failed record keeps its id, so that others who joined it go on to join this run.
    let failed = records.iter().position(|record| {
        record.state == State::Failed && (write.key.is_some() || claimant.following == Some(&record.id))
    });
    let failed = failed.map(|index| records.remove(index));
    let mut record = Record {
        id: failed.as_ref().map_or(claimant.new_id, |failed| &failed.id).to_owned(),
        operation: write.operation.clone(),
        key: write.key.clone(),
        fingerprint: write.fingerprint.clone(),
        summary: write.summary.clone(),
        started: view.now,
        run: failed.as_ref().map_or(0, |failed| failed.run),
        repeats: failed.as_ref().map_or(0, |failed| failed.repeats),
        calls: write.call.iter().cloned().collect(),
        receiver: write.receiver.clone(),
        keep_for: write.keep_for.map(millis),
        labels: write.labels.clone(),
        arguments: write.arguments.clone(),
        within: write.within.clone(),
        relayed: write.relayed,
        ..Record::default()
    };
    start(&mut record, claimant, view);
    records.push(record);
    records.len() - 1
}

fn start(record: &mut Record, claimant: &Claimant, view: &LocalView) {
    record.enter(State::Running(view.presence(claimant.runner)), view.now);
    record.run += 1;
    record.delivered = false;
    record.caller = Some(view.presence(claimant.caller));
}
