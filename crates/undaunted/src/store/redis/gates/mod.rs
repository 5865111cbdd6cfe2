//! Keeps a process's gates in step with a fleet's.
//!
//! Calls only ever ask their local gate. When one has news, a thread here merges it into the record
//! in Redis, which announces it; a second thread hears announcements. So no call waits for Redis, a
//! healthy fleet sends it nothing but a ping, and without it the gates simply carry on alone.

mod orders;
mod work_queue;

use std::collections::HashSet;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, LazyLock, Weak};
use std::thread;
use std::time::{Duration, Instant};

use redis::{Commands, Connection, RedisResult, Script};

use self::work_queue::{Work, WorkQueue};
use super::Server;
use crate::gate::{Gate, Gates};
use crate::store::backend::Fault;

const CHANNEL: &str = "undaunted:gates:1";
const INDEX_KEY: &str = "undaunted:{gates}:1:index";
const RECORD_PREFIX: &str = "undaunted:{gates}:1:gate:";

/// How long a new process waits to hear what the fleet knows, before it makes its first call.
const FIRST_EXCHANGE: Duration = Duration::from_secs(1);
const RECONNECT_AFTER: Duration = Duration::from_millis(500);
/// How often a quiet subscription is checked, and the threads look whether they are still wanted.
const PING_EVERY: Duration = Duration::from_secs(10);

static EXCHANGE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("exchange.lua")));

struct Link {
    server: Server,
    process: String,
    work_queue: WorkQueue,
    /// Held by the gates, so that the threads end when the last of them has gone.
    wanted: Weak<()>,
}

/// Gates that are shared with every other process that uses `server`.
pub(crate) fn share(server: Server, process: &str) -> Gates {
    let (wanted, broadcast) = (Arc::new(()), orders::broadcast(server.clone(), CHANNEL, process.to_owned()));
    let link = Arc::new(Link {
        server,
        process: process.to_owned(),
        work_queue: WorkQueue::default(),
        wanted: Arc::downgrade(&wanted),
    });
    let (told, listener) = (link.clone(), link.clone());
    let tell = Arc::new(move |name: &str| {
        let _ = &wanted;
        told.work_queue.add(name);
    });
    let gates = Gates::reporting_to(tell, broadcast);
    let (settled, first_exchange) = mpsc::channel();
    let (find, failed) = (gates.downgrade(), settled.clone());
    let named = |name: &str| thread::Builder::new().name(format!("undaunted-{name}"));
    let started = named("gates")
        .spawn(move || link.exchange_all(find, settled))
        .and_then(|_| named("news").spawn(move || listener.listen(failed)));
    match started {
        Ok(_) => drop(first_exchange.recv_timeout(FIRST_EXCHANGE)),
        Err(error) => tracing::warn!(%error, "gates are not shared, since no thread could be started"),
    }
    gates
}

impl Link {
    fn listen(&self, failed: Sender<()>) {
        let mut is_lost = false;
        while let Err(error) = self.subscribe(&mut is_lost) {
            if !std::mem::replace(&mut is_lost, true) {
                tracing::warn!(store = %self.server, %error, "Redis is lost; gates carry on locally");
                let _ = failed.send(());
            }
            thread::sleep(RECONNECT_AFTER);
        }
    }

    /// Returns `Ok` only when the gates have gone.
    fn subscribe(&self, is_lost: &mut bool) -> RedisResult<()> {
        if self.wanted.strong_count() == 0 {
            return Ok(());
        }
        let mut connection = self.server.connect()?;
        let mut subscription = connection.as_pubsub();
        subscription.subscribe(CHANNEL)?;
        subscription.set_read_timeout(Some(PING_EVERY))?;
        if std::mem::take(is_lost) {
            tracing::info!(store = %self.server, "Redis is back; gates are shared again");
        }
        self.work_queue.add_everything();
        while self.wanted.strong_count() > 0 {
            match subscription.get_message() {
                Ok(message) => self.hear(&message.get_payload::<String>()?),
                Err(error) if error.is_timeout() => subscription.ping()?,
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn hear(&self, announcement: &str) {
        match announcement.split_once(' ') {
            Some((process, _)) if process == self.process => {}
            Some((_, name)) => self.work_queue.add(name),
            None => self.work_queue.add_order(announcement),
        }
    }

    fn exchange_all(&self, find: impl Fn() -> Option<Gates>, settled: Sender<()>) {
        let (mut connection, mut settled) = (None, Some(settled));
        loop {
            let work = self.work_queue.take(PING_EVERY);
            let Some(gates) = find() else { return };
            if work.is_empty() {
                continue;
            }
            let was_connected = connection.is_some();
            if let Err(error) = self.carry_out(&mut connection, &gates, work) {
                tracing::debug!(store = %self.server, %error, "gates could not be exchanged");
                self.work_queue.add_everything();
                // A server closes idle connections, which says nothing of its health.
                if !was_connected {
                    thread::sleep(RECONNECT_AFTER);
                }
            } else if let Some(settled) = settled.take() {
                let _ = settled.send(());
            }
        }
    }

    /// The connection is put back only if all went well.
    fn carry_out(
        &self,
        kept: &mut Option<Connection>,
        gates: &Gates,
        Work { mut names, everything, orders }: Work,
    ) -> Result<(), Fault> {
        let mut connection = kept.take().map_or_else(|| self.server.connect(), Ok)?;
        if everything || !orders.is_empty() {
            orders::obey(&mut connection, gates, &self.process, &orders)?;
        }
        if everything {
            names.extend(connection.zrange::<_, HashSet<String>>(INDEX_KEY, 0, -1)?);
            names.extend(gates.all().iter().filter(|gate| gate.is_troubled()).map(|gate| gate.name().to_owned()));
        }
        names.iter().try_for_each(|name| self.exchange(&mut connection, &gates.get(name)))?;
        *kept = Some(connection);
        Ok(())
    }

    fn exchange(&self, connection: &mut Connection, gate: &Gate) -> Result<(), Fault> {
        let name = gate.name();
        let update = gate.update(Instant::now());
        let mut script = EXCHANGE.key(format!("{RECORD_PREFIX}{name}"));
        script.key(INDEX_KEY).arg(CHANNEL).arg(&self.process).arg(name).arg(serde_json::to_string(&update)?);
        let view = script.invoke::<String>(connection).inspect_err(|_| gate.keep(&update))?;
        if let Some(again) = gate.adopt(Instant::now(), &update, &serde_json::from_str(&view)?) {
            self.work_queue.add_at(name, again);
        }
        Ok(())
    }
}
