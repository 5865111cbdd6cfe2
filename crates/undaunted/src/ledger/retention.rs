//! How long records are kept, and how large those under one key may grow.

use super::Receipt;
use super::record::{Millis, Record, State};

const DAY: Millis = 24 * 60 * 60 * 1000;
pub(super) const KEEP_SETTLED: Millis = DAY;
/// Unknown and suspended writes wait for a person, who may be away.
pub(super) const KEEP_UNSETTLED: Millis = 30 * DAY;

pub(super) const MAX_CALL_IDS: usize = 64;
/// Of the records under one derived key that are only kept in case a call is replayed.
pub(super) const MAX_SPENT_RECORDS: usize = 256;

pub(crate) fn expiry(record: &Record) -> Millis {
    record.last_heard().saturating_add(if record.is_settled() { KEEP_SETTLED } else { KEEP_UNSETTLED })
}

/// Drops what has expired, and bounds what an agent that repeats one call for ever leaves behind:
/// the oldest delivered results go first, then their records.
pub(crate) fn prune(records: &mut Vec<Record>, now: Millis) {
    let (mut spent, mut bytes) = (0, 0);
    records.reverse();
    records.retain_mut(|record| {
        match &mut record.state {
            State::Done(receipt) if record.delivered => {
                bytes += receipt.result().map_or(0, str::len);
                if bytes > Receipt::MAX_RESULT {
                    receipt.forget_result();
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
