//! Listing the writes in doubt, settling one together with those inside it, and taking that back.

use super::backend::Durability;
use super::error::StoreError;
use super::history;
use super::session::Session;
use crate::ledger::nesting::Nesting;
use crate::ledger::record::{Record, State};
use crate::ledger::{Attribution, Finding, HistoryEntry, Receipt, Resolution, UnknownWrite, endings};

/// The writes in doubt at one moment, oldest first.
struct WritesInDoubt {
    writes: Vec<UnknownWrite>,
    nesting: Nesting,
}

impl WritesInDoubt {
    /// The write with the id `also` is included even if it is running or suspended.
    fn read(session: &Session, also: Option<&str>) -> Result<Self, StoreError> {
        let mut found = Vec::new();
        if !session.location.is_unused_default() {
            for slot in session.with_backend(|backend| backend.unsettled())? {
                found.extend(session.update(&slot, Durability::Lax, |records, view| {
                    let unsettled = records.iter().filter(|record| !record.is_settled());
                    let in_doubt = unsettled.filter_map(|record| {
                        let still_running = record.is_abandoned(view);
                        (still_running || *record.state(view) == State::Unknown || also == Some(&record.id)).then(
                            || {
                                let arguments = record.kept_arguments();
                                (record.clone(), UnknownWrite { still_running, arguments, ..record.describe(&slot) })
                            },
                        )
                    });
                    in_doubt.collect::<Vec<_>>()
                })?);
            }
        }
        found.sort_by_key(|(record, _)| record.started);
        let (records, writes): (Vec<Record>, _) = found.into_iter().unzip();
        Ok(Self { writes, nesting: Nesting::of(&records.iter().collect::<Vec<_>>()) })
    }

    fn position(&self, id: &str) -> Option<usize> {
        self.writes.iter().position(|write| write.id == id)
    }

    fn inside(&self, index: usize) -> impl Iterator<Item = &UnknownWrite> {
        self.nesting.inside(index).map(|inner| &self.writes[inner])
    }

    fn describe(&self, index: usize) -> UnknownWrite {
        let mut write = self.writes[index].clone();
        for inner in self.inside(index) {
            write.includes.push(inner.clone());
            write.still_running |= inner.still_running;
        }
        write
    }

    /// The outer write goes first, since it may refuse. If this process dies in between, the others are still listed.
    fn settle(
        &self,
        session: &Session,
        index: usize,
        resolution: &Resolution,
        by: &Attribution,
    ) -> Result<bool, StoreError> {
        let may_happen_yet = *resolution == Resolution::NotHappened && self.describe(index).still_running;
        if may_happen_yet || !settle_one(session, &self.writes[index], resolution, by)? {
            return Ok(false);
        }
        self.settle_inside(session, index, resolution, by).map(|()| true)
    }

    fn settle_inside(
        &self,
        session: &Session,
        index: usize,
        resolution: &Resolution,
        by: &Attribution,
    ) -> Result<(), StoreError> {
        // An inner write returns something of its own, which the outer one's result does not give.
        let resolution = match resolution {
            Resolution::Happened(_) => Resolution::Happened(Receipt::without_result()),
            Resolution::NotHappened => Resolution::NotHappened,
        };
        for inner in self.inside(index) {
            session.update(&inner.slot, Durability::Synced, |records, view| {
                if let Some(record) = run_in(records, inner)
                    && endings::resolve(record, &resolution, by, view)
                {
                    // A relayed write is tied to the outer one for good, so that they are reopened together.
                    record.within.get_or_insert_with(|| self.writes[index].id.clone());
                }
            })?;
        }
        Ok(())
    }
}

pub(super) fn pending(session: &Session) -> Result<Vec<UnknownWrite>, StoreError> {
    let doubts = WritesInDoubt::read(session, None)?;
    let listed = (0..doubts.writes.len()).filter(|&index| doubts.nesting.is_listed(index));
    Ok(listed.map(|index| doubts.describe(index)).collect())
}

/// A person's finding. The id of any layer around one call settles them all.
pub(super) fn resolve(
    session: &Session,
    id: &str,
    resolution: &Resolution,
    by: &Attribution,
) -> Result<UnknownWrite, StoreError> {
    let doubts = WritesInDoubt::read(session, Some(id))?;
    if let Some(index) = doubts.position(id).map(|index| doubts.nesting.whole_call(index))
        && doubts.settle(session, index, resolution, by)?
    {
        return Ok(doubts.describe(index));
    }
    let id = id.to_owned();
    Err(match history::latest(session, |record| record.id == id)?.pop().map(|found| found.record) {
        Some(record) if !record.is_settled() => StoreError::StillRunning { id },
        record => StoreError::NotPending { id, settled: record.map(|it| Box::new(HistoryEntry::of(&it, &it.state))) },
    })
}

/// Applies a hook's finding to its own write, and to the writes made inside that. Returns whether it counted.
pub(super) fn settle(
    session: &Session,
    write: &UnknownWrite,
    resolution: &Resolution,
    by: &Attribution,
) -> Result<bool, StoreError> {
    let doubts = WritesInDoubt::read(session, Some(&write.id))?;
    let index = doubts.position(&write.id).filter(|&index| doubts.writes[index].run == write.run);
    match index {
        Some(index) => doubts.settle(session, index, resolution, by),
        // Proof that it happened still counts against a finding that it did not.
        None => settle_one(session, write, resolution, by),
    }
}

/// A finding about a write whose runner still holds it, and will record its end.
pub(super) fn note(
    session: &Session,
    write: &UnknownWrite,
    resolution: &Resolution,
    by: &Attribution,
) -> Result<(), StoreError> {
    session.update(&write.slot, Durability::Lax, |records, view| {
        run_in(records, write).into_iter().for_each(|record| endings::note(record, resolution.into(), by, view.now));
    })?;
    let doubts = WritesInDoubt::read(session, Some(&write.id))?;
    doubts.position(&write.id).map_or(Ok(()), |index| doubts.settle_inside(session, index, resolution, by))
}

pub(super) fn reopen(session: &Session, id: &str, by: &Attribution) -> Result<UnknownWrite, StoreError> {
    let was_settled_inside = |record: &Record| {
        record.within.is_some() && record.settlements.last().is_some_and(|last| last.finding != Finding::Reopened)
    };
    let mut candidates = history::latest(session, |record| record.id == id || was_settled_inside(record))?;
    let reopen_one = |slot: &str, settled: &Record| {
        session.update(slot, Durability::Synced, |records, view| {
            endings::reopen(records, settled, by, view.now).map(|record| record.describe(slot))
        })
    };
    let Some(found) = candidates.extract_if(.., |found| found.record.id == id).next() else {
        return Err(StoreError::NotPending { id: id.to_owned(), settled: None });
    };
    let mut write = reopen_one(&found.slot, &found.record)?
        .map_err(|reason| StoreError::CannotReopen { id: id.to_owned(), reason: reason.to_owned() })?;

    let mut outer_ids = vec![write.id.clone()];
    while let Some(outer) = outer_ids.pop() {
        for inner in candidates.extract_if(.., |found| found.record.within.as_ref() == Some(&outer)) {
            if let Ok(reopened) = reopen_one(&inner.slot, &inner.record)? {
                write.includes.push(reopened);
                outer_ids.push(inner.record.id);
            }
        }
    }
    Ok(write)
}

fn settle_one(
    session: &Session,
    write: &UnknownWrite,
    resolution: &Resolution,
    by: &Attribution,
) -> Result<bool, StoreError> {
    session.update(&write.slot, Durability::Synced, |records, view| {
        run_in(records, write).is_some_and(|record| endings::resolve(record, resolution, by, view))
    })
}

/// The record of this run of a write, and not of a later one.
fn run_in<'a>(records: &'a mut [Record], write: &UnknownWrite) -> Option<&'a mut Record> {
    records.iter_mut().find(|record| record.id == write.id && record.run == write.run)
}
