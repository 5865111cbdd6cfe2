//! One process's use of a store: its connection, its name in records, and its threads.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock};

use super::StoreError;
use super::backend::{Backend, Change, Durability, Entry, Fault, SWEEP_BATCH};
use super::liveness::LiveTokens;
use super::location::Location;
use super::workers::Workers;
use crate::gate::Gates;
use crate::ledger::presence::Witness;
use crate::ledger::record::Record;
use crate::ledger::retention;
use crate::sync::lock;

pub(super) struct Session {
    pub(super) location: Location,
    pub(super) tokens: LiveTokens,
    pid: u32,
    name: String,
    backend: OnceLock<Box<dyn Backend>>,
    opening: Mutex<()>,
    pub(super) workers: Workers,
    claims: AtomicU32,
    gates: OnceLock<Gates>,
}

impl Session {
    pub(super) fn new(location: Location) -> Self {
        Self {
            workers: Workers::new(location.concurrency()),
            location,
            tokens: LiveTokens::default(),
            pid: std::process::id(),
            name: uuid::Uuid::new_v4().simple().to_string(),
            backend: OnceLock::new(),
            opening: Mutex::default(),
            claims: AtomicU32::new(0),
            gates: OnceLock::new(),
        }
    }

    pub(super) fn gates(&self) -> &Gates {
        self.gates.get_or_init(|| match &self.location {
            #[cfg(feature = "redis")]
            Location::Redis(server) => super::redis::gates::share((**server).clone(), &self.name),
            _ => Gates::new(),
        })
    }

    /// Whether this is a forked child's copy, whose calls are the parent's to finish.
    pub(super) fn is_inherited(&self) -> bool {
        self.pid != std::process::id()
    }

    /// Opens the store on first use. A failure is not remembered, so a mended store starts to work.
    pub(super) fn backend(&self) -> Result<&dyn Backend, StoreError> {
        if self.is_inherited() {
            return Err(self.location.unusable(&"this call began in the parent process".into()));
        }
        let _opening = lock(&self.opening);
        if let Some(backend) = self.backend.get() {
            return Ok(&**backend);
        }
        let opened = self.location.open().map_err(|fault| self.location.unusable(&fault))?;
        Ok(&**self.backend.get_or_init(|| opened))
    }

    pub(super) fn with_backend<T>(&self, work: impl FnOnce(&dyn Backend) -> Result<T, Fault>) -> Result<T, StoreError> {
        work(self.backend()?).map_err(|fault| self.location.unusable(&fault))
    }

    /// Applies a rule to the records in one slot, atomically. The rule may be applied more than once.
    pub(super) fn update<T>(
        &self,
        slot: &str,
        durability: Durability,
        mut rule: impl FnMut(&mut Vec<Record>, &Witness) -> T,
    ) -> Result<T, StoreError> {
        self.with_backend(|backend| {
            let mut answer = None;
            backend.update(slot, durability, &mut |text, now| {
                let mut records = text.map_or(Ok(Vec::new()), serde_json::from_str).map_err(|error| {
                    // The parser's own message could quote a stored result.
                    format!("the records under {slot} are damaged at byte {}", error.column())
                })?;
                retention::prune(&mut records, now);
                let witness = Witness {
                    now,
                    process: &self.name,
                    is_held: &|token| self.tokens.is_held(token),
                    has_ended: &|process| backend.has_ended(process),
                };
                answer = Some(rule(&mut records, &witness));
                change(text, &records)
            })?;
            Ok(answer.expect("a backend that succeeds has applied the edit"))
        })
    }

    /// Clearing up is paid for by the claims that cause growth, and outpaces them. The first claim
    /// does its share, for the sake of processes that make only one.
    pub(super) fn before_claim(&self) -> Result<(), StoreError> {
        self.with_backend(|backend| {
            backend.announce(&self.name)?;
            if self.claims.fetch_add(1, Ordering::Relaxed).is_multiple_of(SWEEP_BATCH / 2) {
                backend.sweep()?;
            }
            Ok(())
        })
    }

    /// Tells other processes who of ours is still running, or waiting for, the writes in a slot.
    pub(super) fn renew(&self, slot: &str) {
        let renewed = self.update(slot, Durability::Lax, |records, witness| {
            records.iter_mut().for_each(|record| witness.renew(record));
        });
        if let Err(error) = renewed {
            tracing::debug!(%error, "a write's lease could not be renewed");
        }
    }

    /// Runs a job without blocking this thread on I/O.
    pub(super) fn spawn(&self, slot: &str, job: impl FnOnce() + Send + 'static) {
        // Memory never blocks, and staying on this thread keeps tests on virtual time exact.
        if self.location == Location::Memory || self.is_inherited() {
            job()
        } else {
            self.workers.spawn(slot, Box::new(job))
        }
    }
}

fn change(before: Option<&str>, records: &[Record]) -> Result<Change, Fault> {
    let Some(expires) = records.iter().map(retention::expiry).max() else {
        return Ok(if before.is_some() { Change::Remove } else { Change::Keep });
    };
    let text = serde_json::to_string(records)?;
    if before == Some(&text) {
        return Ok(Change::Keep);
    }
    Ok(Change::Put(Entry { text, expires, unsettled: !records.iter().all(Record::is_settled) }))
}
