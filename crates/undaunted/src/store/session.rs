//! One process's use of a store: its connection, its name in records, and its threads.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, OnceLock};

use super::backend::{Backend, Durability, Fault, SWEEP_BATCH};
use super::error::StoreError;
use super::live_tokens::LiveTokens;
use super::location::Location;
use super::slot;
use super::workers::Workers;
use crate::gate::Gates;
use crate::ledger::presence::LocalView;
use crate::ledger::record::Record;
use crate::ledger::time::Millis;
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
        mut rule: impl FnMut(&mut Vec<Record>, &LocalView) -> T,
    ) -> Result<T, StoreError> {
        self.with_backend(|backend| {
            let mut answer = None;
            backend.update(slot, durability, &mut |text, now| {
                let mut records = slot::read(slot, text, now)?;
                answer = Some(self.with_local_view(backend, now, |view| rule(&mut records, view)));
                slot::change(slot, text, records, now)
            })?;
            Ok(answer.expect("a backend that succeeds has applied the edit"))
        })
    }

    pub(super) fn with_local_view<T>(
        &self,
        backend: &dyn Backend,
        now: Millis,
        look: impl FnOnce(&LocalView) -> T,
    ) -> T {
        look(&LocalView {
            now,
            process: &self.name,
            is_held: &|token| self.tokens.is_held(token),
            has_ended: &|process| backend.has_ended(process),
        })
    }

    /// Removes expired records every so many claims, faster than claims add new ones. The first claim does so too,
    /// because many processes make only one.
    pub(super) fn before_claim(&self) -> Result<(), StoreError> {
        self.with_backend(|backend| {
            backend.announce(&self.name)?;
            if self.claims.fetch_add(1, Ordering::Relaxed).is_multiple_of(SWEEP_BATCH / 2) {
                backend.sweep(slot::pruned)?;
            }
            Ok(())
        })
    }

    /// Tells other processes who of ours is still running, or waiting for, the writes in a slot.
    pub(super) fn renew(&self, slot: &str) {
        let renewed = self.update(slot, Durability::Lax, |records, view| {
            records.iter_mut().for_each(|record| record.renew(view));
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
