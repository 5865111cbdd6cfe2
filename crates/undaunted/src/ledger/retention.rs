//! How long records are kept, and how large those under one key may grow.

use super::outcome::Receipt;
use super::record::{Record, State};
use super::time::{DAY, Millis};

/// How long a result is kept, and an explicit key with it, unless the write says otherwise.
pub(super) const KEEP_SETTLED: Millis = DAY;
/// Unknown and suspended writes wait for a person, who may be away.
pub(super) const KEEP_UNSETTLED: Millis = 30 * DAY;
/// A conversation's call can be replayed for as long as its checkpoint is kept.
pub(super) const KEEP_CALLS: Millis = 90 * DAY;

/// The history keeps a settled write for this long, unless this many later ones push it out.
pub(crate) const KEEP_HISTORY: Millis = 90 * DAY;
pub(crate) const MAX_HISTORY: usize = 50_000;

pub(super) const MAX_CALL_IDS: usize = 64;
pub(super) const MAX_SETTLEMENTS: usize = 16;
/// Of the records under one key that are only kept in case a call is replayed.
pub(super) const MAX_SPENT_RECORDS: usize = 256;

/// When a settled record stops answering for new calls, and its result is dropped.
pub(super) fn lapse(record: &Record) -> Millis {
    record.last_heard().saturating_add(record.keep_for.unwrap_or(KEEP_SETTLED))
}

/// When the record itself is dropped.
pub(crate) fn expiry(record: &Record) -> Millis {
    let at_least = match record.state {
        State::Failed => return record.changed + KEEP_SETTLED,
        _ if !record.calls.is_empty() => KEEP_CALLS,
        State::Done(_) => 0,
        _ => KEEP_UNSETTLED,
    };
    lapse(record).max(record.last_heard() + at_least)
}

/// When [`prune`] next has something to drop from this record.
pub(crate) fn next_pruning(record: &Record, now: Millis) -> Millis {
    let lapse = lapse(record);
    if matches!(record.state, State::Done(_)) && now < lapse { lapse } else { expiry(record) }
}

/// Drops what has expired, and bounds what an agent that repeats one call for ever leaves behind:
/// the oldest delivered results go first, then their records.
pub(crate) fn prune(records: &mut Vec<Record>, now: Millis) {
    let (mut spent, mut bytes) = (0, 0);
    records.reverse();
    records.retain_mut(|record| {
        match &record.state {
            State::Done(_) if lapse(record) <= now => record.forget_contents(),
            State::Done(receipt) if record.delivered => {
                bytes += receipt.result().map_or(0, str::len);
                if bytes > Receipt::MAX_RESULT {
                    record.forget_contents();
                }
            }
            State::Failed => {}
            _ => return now < expiry(record),
        }
        spent += 1;
        spent <= MAX_SPENT_RECORDS && now < expiry(record)
    });
    records.reverse();
}
