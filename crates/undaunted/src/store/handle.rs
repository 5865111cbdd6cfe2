//! One call's dealings with a store: the handle through which it asks, and the lease under which it runs.

use std::sync::{Arc, Mutex};

use super::backend::Durability;
use super::error::StoreError;
use super::liveness::LivenessToken;
use super::settling;
use super::shared::Store;
use crate::ledger::record::{Record, State};
use crate::ledger::rules::{self, Claimant, Ruling};
use crate::ledger::time::{Millis, millis};
use crate::ledger::{Attribution, Ending, Receipt, Refusal, Resolution, UnknownWrite, Write, endings};
use crate::sync::lock;

/// Stands for a caller. Until it leaves, the result of a write that it started is meant for it alone.
pub(crate) struct WriteHandle {
    store: Store,
    write: Write,
    slot: Arc<str>,
    token: LivenessToken,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    arrived: Option<Millis>,
    following: Option<String>,
    id_and_key: Option<(String, String)>,
    /// The record whose result this caller is the first to be given.
    delivered: Option<Record>,
}

#[expect(clippy::large_enum_variant, reason = "it is matched at once, and the large variant is the usual one")]
pub(crate) enum Claim {
    Run(Lease),
    Wait,
    Done(Receipt),
    Refused(Refusal),
}

impl WriteHandle {
    pub(crate) fn new(store: &Store, write: Write) -> Self {
        let (slot, token) = (write.slot().into(), LivenessToken::issue(store.session()));
        Self { store: store.clone(), write, slot, token, progress: Mutex::default() }
    }

    /// The same caller, come back after leaving.
    pub(crate) fn successor(&self) -> Self {
        let successor = Self::new(&self.store, self.write.clone());
        lock(&successor.progress).following = lock(&self.progress).following.clone();
        successor
    }

    pub(crate) fn store(&self) -> &Store {
        &self.store
    }

    /// Names the record that the latest claim was about. This waits for any claim that is under way.
    pub(crate) fn id_and_key(&self) -> Option<(String, String)> {
        lock(&self.progress).id_and_key.clone()
    }

    /// Runs a job off this thread, after those already given for the same key.
    pub(crate) fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        self.token.session.spawn(&self.slot, job);
    }

    /// Whether work on this key may be done straight away, without overtaking any.
    pub(crate) fn is_next(&self) -> bool {
        self.token.session.workers.is_idle(&self.slot)
    }

    pub(crate) fn claim(&self) -> Result<Claim, StoreError> {
        let session = &self.token.session;
        session.before_claim()?;
        let runner = LivenessToken::issue(session);
        let new_id = uuid::Uuid::new_v4().to_string();
        // As an age, since the store's clock may differ from this machine's.
        let age = self.write.made_at.and_then(|made_at| made_at.elapsed().ok()).map(millis);
        let mut progress = lock(&self.progress);

        let (ruling, record, was_owed) = session.update(&self.slot, Durability::Synced, |records, view| {
            let arrived = *progress.arrived.get_or_insert(view.now);
            let claimant = Claimant {
                write: &self.write,
                caller: self.token.number,
                runner: runner.number,
                arrived,
                made: age.map_or(arrived, |age| arrived.min(view.now.saturating_sub(age))),
                following: progress.following.as_deref(),
                new_id: &new_id,
            };
            let delivered: Vec<_> = records.iter().map(|record| record.delivered).collect();
            let (ruling, index) = rules::claim(records, &claimant, view);
            let was_owed = index.is_some_and(|index| records[index].delivered && delivered.get(index) == Some(&false));
            (ruling, index.map(|index| records[index].clone()), was_owed)
        })?;

        let Some(record) = record else { return Ok(Claim::Wait) };
        let write = record.describe(&self.slot);
        progress.id_and_key = Some((write.id.clone(), write.key.clone()));
        progress.following = (record.fingerprint == self.write.fingerprint).then(|| write.id.clone());
        progress.delivered = was_owed.then_some(record);
        Ok(match ruling {
            Ruling::Run { in_doubt } => {
                runner.keep_alive(&self.slot);
                self.token.keep_alive(&self.slot);
                Claim::Run(Lease { token: runner, write, in_doubt })
            }
            Ruling::Wait => Claim::Wait,
            Ruling::Done(receipt) => Claim::Done(receipt),
            Ruling::Unknown => Claim::Refused(self.unknown(write)),
            Ruling::Suspended => {
                let command = self.store.resolve_command(&write.id);
                Claim::Refused(Refusal::Suspended { write: Box::new(write), command })
            }
            Ruling::Reworded => {
                let command = self.store.resolve_command(&write.id);
                Claim::Refused(Refusal::Reworded { write: Box::new(write), command })
            }
            Ruling::Conflict => Claim::Refused(Refusal::Conflict),
        })
    }

    pub(crate) fn unknown(&self, write: UnknownWrite) -> Refusal {
        Refusal::Unknown { command: self.store.resolve_command(&write.id), write: Box::new(write) }
    }

    /// Notes that the caller is about to get the answer to the write that it ran.
    ///
    /// This follows the synced record of the ending instead of being part of it, so that a process
    /// killed during the sync leaves a result that the next caller gets.
    pub(crate) fn deliver(&self, id: &str) -> Result<(), StoreError> {
        if self.write.key.is_some() {
            self.token.stop_renewing();
            return Ok(());
        }
        let mut progress = lock(&self.progress);
        progress.delivered = self.token.session.update(&self.slot, Durability::Lax, |records, view| {
            let record = records.iter().find(|record| record.id == id && (view.is_held)(self.token.number))?;
            let done = matches!(record.state, State::Done(_)).then(|| record.clone());
            endings::deliver(records, id);
            done
        })?;
        self.token.stop_renewing();
        Ok(())
    }

    /// Keeps a result for the next caller, since this one did not get it after all.
    pub(crate) fn undeliver(&self) -> Result<(), StoreError> {
        let Some(record) = lock(&self.progress).delivered.take() else { return Ok(()) };
        self.token.session.update(&self.slot, Durability::Synced, |records, _| endings::undeliver(records, &record))
    }

    /// The caller has gone. Does not block.
    pub(crate) fn leave(&self) {
        self.token.leave();
    }
}

/// The right to run a write. Dropping it unfinished leaves the outcome unknown.
pub(crate) struct Lease {
    token: LivenessToken,
    pub(crate) write: UnknownWrite,
    /// Whether an earlier run may have taken effect.
    pub(crate) in_doubt: bool,
}

impl Lease {
    /// Whether the lease still holds. It may have lapsed during a stall, and the write have been
    /// settled or taken over since.
    pub(crate) fn confirm(&self) -> Result<bool, StoreError> {
        self.token.session.update(&self.write.slot, Durability::Lax, |records, view| {
            records.iter_mut().any(|record| {
                record.renew(view);
                matches!(&record.state, State::Running(runner) if view.is(runner, self.token.number))
            })
        })
    }

    /// Notes what `verify` found while the lease was held, and settles any writes inside this one. Does not block.
    pub(crate) fn verified(&self, resolution: Resolution) {
        let (session, write) = (Arc::clone(&self.token.session), self.write.clone());
        self.token.session.spawn(&self.write.slot, move || {
            if let Err(error) = settling::note(&session, &write, &resolution, &Attribution::new("verify")) {
                tracing::warn!(id = write.id, %error, "what `verify` found went unrecorded");
            }
        });
    }

    /// Records how the run ended, and returns whether it could. If not, the write becomes unknown.
    pub(crate) fn finish(&self, ending: &Ending) -> bool {
        let UnknownWrite { operation, id, slot, .. } = &self.write;
        let contradicts = self.token.session.update(slot, Durability::Synced, |records, view| {
            let record = records.iter_mut().find(|record| record.id == *id);
            record.is_some_and(|record| endings::finish(record, self.token.number, ending, view))
        });
        match &contradicts {
            Ok(false) => {}
            Ok(true) => tracing::warn!(operation, id, "a write that was resolved as not having happened has succeeded"),
            Err(error) => tracing::warn!(operation, id, %error, "the end of a write went unrecorded, so it is unknown"),
        }
        contradicts.inspect(|_| self.token.stop_renewing()).is_ok()
    }

    /// [`finish`](Self::finish), without blocking.
    pub(crate) fn finish_later(self: &Arc<Self>, ending: Ending) {
        let lease = Arc::clone(self);
        self.token.session.spawn(&self.write.slot, move || {
            lease.finish(&ending);
        });
    }
}
