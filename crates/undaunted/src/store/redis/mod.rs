//! Records in Redis, for a fleet. A slot is read with Redis's clock, and replaced if it is unchanged.

pub(super) mod gates;
mod server;
mod settings;

use std::sync::{LazyLock, Mutex, Once};

use redis::{Commands, Connection, RedisResult, Script};

pub(crate) use self::server::Server;
use super::backend::{Backend, Change, Durability, Edit, Fault, newer_format};
use crate::ledger::record::Millis;
use crate::sync::lock;

const FORMAT: u32 = 1;
const FORMAT_KEY: &str = "undaunted:{ledger}:format";
const SLOT_PREFIX: &str = "undaunted:{ledger}:slot:";
/// Slot names, scored by when they expire.
const UNSETTLED_KEY: &str = "undaunted:{ledger}:unsettled";

/// Each lost race is another process's progress, so only an extreme crowd on one key gets this far.
const MAX_RACES: usize = 1000;
pub(super) const CONNECTIONS: usize = 8;

static READ: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("read.lua")));
static SWAP: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("swap.lua")));

pub(super) struct Redis {
    server: Server,
    idle: Mutex<Vec<Connection>>,
    warned: Once,
}

impl Redis {
    pub(super) fn new(server: Server) -> Self {
        Self { server, idle: Mutex::default(), warned: Once::new() }
    }

    /// Runs a command that is safe to repeat. An idle connection may have been closed since it was
    /// last used, which says nothing of the server.
    fn read<T>(&self, command: impl Fn(&mut Connection) -> RedisResult<T>) -> RedisResult<(Connection, T)> {
        let idle = lock(&self.idle).pop();
        if let Some(mut connection) = idle {
            match command(&mut connection) {
                Err(error) if error.is_connection_dropped() => {}
                answer => return Ok((connection, answer?)),
            }
        }
        let mut connection = self.server.connect()?;
        let answer = command(&mut connection)?;
        Ok((connection, answer))
    }

    fn recycle(&self, connection: Connection) {
        let mut idle = lock(&self.idle);
        if idle.len() < CONNECTIONS {
            idle.push(connection);
        }
    }

    fn query<T>(&self, command: impl Fn(&mut Connection) -> RedisResult<T>) -> Result<T, Fault> {
        let (connection, answer) = self.read(command)?;
        self.recycle(connection);
        Ok(answer)
    }
}

impl Backend for Redis {
    fn update(&self, slot: &str, _: Durability, edit: Edit) -> Result<(), Fault> {
        let key = format!("{SLOT_PREFIX}{slot}");
        for _ in 0..MAX_RACES {
            let (mut connection, (format, now, text, digest)): (_, (u32, Millis, Option<String>, String)) =
                self.read(|connection| READ.key(FORMAT_KEY).key(&key).arg(FORMAT).invoke(connection))?;
            if format != FORMAT {
                return Err(newer_format(format, FORMAT));
            }
            let mut swap = SWAP.key(FORMAT_KEY);
            swap.key(&key).key(UNSETTLED_KEY).arg(FORMAT).arg(slot).arg(digest);
            let is_applied = match edit(text.as_deref(), now)? {
                Change::Keep => true,
                Change::Remove => swap.invoke(&mut connection)?,
                Change::Put(entry) => {
                    swap.arg(entry.text).arg(entry.expires).arg(entry.unsettled).invoke(&mut connection)?
                }
            };
            self.recycle(connection);
            if is_applied {
                return Ok(());
            }
        }
        Err("too many calls are racing for one key".into())
    }

    fn unsettled(&self) -> Result<Vec<String>, Fault> {
        self.query(|connection| connection.zrange(UNSETTLED_KEY, 0, -1))
    }

    /// Redis expires the slots themselves.
    fn sweep(&self) -> Result<(), Fault> {
        self.query(|connection| {
            let (seconds, _): (Millis, u64) = redis::cmd("TIME").query(connection)?;
            connection.zrembyscore(UNSETTLED_KEY, 0, seconds * 1000)
        })
    }

    fn announce(&self, _process: &str) -> Result<(), Fault> {
        if !self.warned.is_completed() {
            let warnings = self.warnings()?;
            self.warned.call_once(|| warnings.iter().for_each(|text| tracing::warn!(store = %self.server, "{text}")));
        }
        Ok(())
    }

    fn warnings(&self) -> Result<Vec<String>, Fault> {
        self.query(|connection| {
            redis::cmd("PING").exec(connection)?;
            Ok(settings::warnings(connection))
        })
    }
}
