//! Records in Redis. A slot is read with Redis's clock, and replaced if it is unchanged.

use std::sync::{LazyLock, Once};

use redis::{Commands, Script, ScriptInvocation};

use super::pool::{Borrowed, Pool};
use super::server::Server;
use super::settings;
use crate::ledger::retention::{KEEP_HISTORY, MAX_HISTORY};
use crate::ledger::time::Millis;
use crate::store::backend::{Backend, Change, Durability, Edit, Entry, Fault, Prune, SWEEP_BATCH, Visit, newer_format};

const FORMAT: u32 = 1;
const FORMAT_KEY: &str = "undaunted:{ledger}:format";
const SLOT_PREFIX: &str = "undaunted:{ledger}:slot:";
/// Slot names, scored by when they expire.
const UNSETTLED_KEY: &str = "undaunted:{ledger}:unsettled";
/// The names of slots that have something to drop before they expire, scored by when.
const DUE_KEY: &str = "undaunted:{ledger}:due";
/// Lines, scored by when they were added.
const HISTORY_KEY: &str = "undaunted:{ledger}:history";

/// Each lost race is another process's progress, so only an extreme crowd on one key gets this far.
const MAX_RACES: usize = 1000;

static READ: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("read.lua")));
static SWAP: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("swap.lua")));

pub(in crate::store) struct Redis {
    pool: Pool,
    warned: Once,
}

/// Some slots, as they were at one moment.
struct Snapshot {
    now: Millis,
    texts: Vec<Option<String>>,
    digests: Vec<String>,
}

impl Redis {
    pub(in crate::store) fn new(server: Server) -> Self {
        Self { pool: Pool::new(server), warned: Once::new() }
    }

    fn read(&self, slots: &[impl AsRef<str>]) -> Result<(Borrowed, Snapshot), Fault> {
        let mut read = READ.key(FORMAT_KEY);
        read.key(slots.iter().map(|slot| key_of(slot.as_ref())).collect::<Vec<_>>()).arg(FORMAT);
        let (borrowed, (format, now, texts, digests)) = self.pool.borrow(|connection| read.invoke(connection))?;
        if format != FORMAT {
            return Err(newer_format(format, FORMAT));
        }
        Ok((borrowed, Snapshot { now, texts, digests }))
    }

    fn snapshot(&self, slots: &[String]) -> Result<Snapshot, Fault> {
        let (borrowed, snapshot) = self.read(slots)?;
        self.pool.give_back(borrowed);
        Ok(snapshot)
    }
}

impl Backend for Redis {
    fn update(&self, slot: &str, _: Durability, edit: Edit) -> Result<(), Fault> {
        let mut has_failed_over = false;
        for _ in 0..MAX_RACES {
            let (mut borrowed, Snapshot { now, texts, digests }) = self.read(&[slot])?;
            let is_applied = match edit(texts[0].as_deref(), now)? {
                Change::Keep => true,
                Change::Replace { entry, history } => {
                    match swap(now, [(slot, &*digests[0], entry)]).arg(history).invoke(&mut borrowed.connection) {
                        Err(error) if self.pool.notice_failover(&error) && !has_failed_over => {
                            has_failed_over = true;
                            continue;
                        }
                        answer => answer?,
                    }
                }
            };
            self.pool.give_back(borrowed);
            if is_applied {
                return Ok(());
            }
        }
        Err("too many calls are racing for one key".into())
    }

    fn unsettled(&self) -> Result<Vec<String>, Fault> {
        Ok(self.pool.query(|connection| connection.zrange(UNSETTLED_KEY, 0, -1))?)
    }

    fn scan(&self, visit: Visit) -> Result<(), Fault> {
        let mut cursor = 0_u64;
        loop {
            let mut scan = redis::cmd("SCAN");
            scan.arg(cursor).arg("MATCH").arg(key_of("*")).arg("COUNT").arg(SWEEP_BATCH);
            let (next, keys): (_, Vec<String>) = self.pool.query(|connection| scan.query(connection))?;
            let slots: Vec<_> = keys.iter().map(|key| key[SLOT_PREFIX.len()..].to_owned()).collect();
            for (slot, text) in slots.iter().zip(self.snapshot(&slots)?.texts) {
                text.map_or(Ok(()), |text| visit(slot, &text))?;
            }
            cursor = next;
            if cursor == 0 {
                return Ok(());
            }
        }
    }

    /// A page at a time, so that Redis goes on serving writes.
    fn history(&self) -> Result<Vec<String>, Fault> {
        const PAGE: isize = 2000;
        let mut lines = Vec::new();
        loop {
            let start = lines.len().cast_signed();
            let page: Vec<String> =
                self.pool.query(|connection| connection.zrevrange(HISTORY_KEY, start, start + PAGE - 1))?;
            if page.is_empty() {
                return Ok(lines);
            }
            lines.extend(page);
        }
    }

    /// Redis itself drops a slot that has expired whole.
    fn sweep(&self, prune: Prune) -> Result<(), Fault> {
        let now = self.now()?;
        let mut trim = redis::pipe();
        trim.zrembyscore(UNSETTLED_KEY, 0, now).ignore();
        trim.zrembyscore(HISTORY_KEY, 0, now.saturating_sub(KEEP_HISTORY)).ignore();
        trim.zremrangebyrank(HISTORY_KEY, 0, -1 - MAX_HISTORY.cast_signed()).ignore();
        trim.zrangebyscore_limit(DUE_KEY, 0, now, 0, SWEEP_BATCH as isize);
        let (slots,): (Vec<String>,) = self.pool.query(|connection| trim.query(connection))?;
        if !slots.is_empty() {
            let Snapshot { now, texts, digests } = self.snapshot(&slots)?;
            let left = texts.iter().map(|text| prune(text.as_deref()?, now));
            let swap = swap(
                now,
                slots.iter().zip(&digests).zip(left).map(|((slot, digest), left)| (&**slot, &**digest, left)),
            );
            self.pool.query(|connection| swap.invoke::<()>(connection))?;
        }
        Ok(())
    }

    fn now(&self) -> Result<Millis, Fault> {
        Ok(self.snapshot(&[])?.now)
    }

    fn announce(&self, _process: &str) -> Result<(), Fault> {
        if !self.warned.is_completed() {
            let (warnings, store) = (self.warnings()?, &self.pool.server);
            self.warned.call_once(|| warnings.iter().for_each(|text| tracing::warn!(%store, "{text}")));
        }
        Ok(())
    }

    fn warnings(&self) -> Result<Vec<String>, Fault> {
        Ok(self.pool.query(|connection| {
            redis::cmd("PING").exec(connection)?;
            Ok(settings::warnings(connection))
        })?)
    }
}

fn key_of(slot: &str) -> String {
    format!("{SLOT_PREFIX}{slot}")
}

/// The script that gives each slot its new entry, or none, if it still has the digest that was read.
fn swap<'a>(
    now: Millis,
    slots: impl IntoIterator<Item = (&'a str, &'a str, Option<Entry>)>,
) -> ScriptInvocation<'static> {
    let mut swap = SWAP.key(&[FORMAT_KEY, UNSETTLED_KEY, DUE_KEY, HISTORY_KEY]);
    swap.arg(FORMAT).arg(now);
    for (slot, digest, entry) in slots {
        let Entry { text, due, expires, unsettled } = entry.unwrap_or_default();
        swap.key(key_of(slot)).arg(slot).arg(digest).arg(text).arg(due).arg(expires).arg(unsettled);
    }
    swap
}
