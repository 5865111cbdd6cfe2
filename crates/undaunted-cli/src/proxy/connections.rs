//! The clients that are connected. Their number is kept low enough to leave descriptors for the targets, and when
//! another is waiting to come in, those that are idle make way.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use crate::sync::lock;

/// How long after an answer a connection counts as idle. Closing it sooner would race with a client's next request.
const AFTER_ANSWER: Duration = Duration::from_secs(1);
/// How long a new connection has to send its first request, which its client would not think to send again.
const BEFORE_REQUEST: Duration = Duration::from_secs(10);
const BETWEEN_SWEEPS: Duration = Duration::from_millis(100);

pub(super) struct Connections {
    room: Arc<Semaphore>,
    /// By the address of each.
    open: Mutex<HashMap<usize, Arc<Connection>>>,
    /// How many clients have been accepted and have no room yet.
    waiting: AtomicUsize,
}

/// What a connection's socket, its requests and [`Connections`] know of each other.
pub(super) struct Connection {
    /// `None` while a request is being answered.
    idle_from: Mutex<Option<Instant>>,
    /// The status of an interim response that the socket is to send, or 0.
    interim: AtomicU16,
    /// Asks it to close once it has nothing left to send.
    pub(super) closing: CancellationToken,
}

/// A connection's place among the [`Connections`], given back when dropped.
pub(super) struct Slot {
    pub(super) connection: Arc<Connection>,
    connections: Arc<Connections>,
    _room: OwnedSemaphorePermit,
}

impl Connections {
    pub(super) fn new(most: usize) -> Arc<Self> {
        Arc::new(Self { room: Arc::new(Semaphore::new(most)), open: Mutex::default(), waiting: AtomicUsize::new(0) })
    }

    /// Waits until there is room for one more.
    pub(super) async fn admit(self: &Arc<Self>, closing: CancellationToken) -> Slot {
        let room = match self.room.clone().try_acquire_owned() {
            Ok(room) => room,
            Err(_) => self.make_room().await,
        };
        let idle_from = Mutex::new(Some(Instant::now() + BEFORE_REQUEST));
        let connection = Arc::new(Connection { idle_from, interim: AtomicU16::new(0), closing });
        lock(&self.open).insert(Arc::as_ptr(&connection).addr(), connection.clone());
        Slot { connection, connections: self.clone(), _room: room }
    }

    /// Only shutting down drops this early, and then the count no longer matters.
    async fn make_room(&self) -> OwnedSemaphorePermit {
        self.waiting.fetch_add(1, Ordering::Relaxed);
        let mut room = pin!(self.room.clone().acquire_owned());
        loop {
            self.close_idle();
            if let Ok(room) = timeout(BETWEEN_SWEEPS, &mut room).await {
                self.waiting.fetch_sub(1, Ordering::Relaxed);
                return room.expect("the semaphore is never closed");
            }
        }
    }

    pub(super) fn close_idle(&self) {
        let now = Instant::now();
        for connection in lock(&self.open).values() {
            if lock(&connection.idle_from).is_some_and(|from| from <= now) {
                connection.closing.cancel();
            }
        }
    }

    /// Whether a client is waiting for room, so that no answer should leave its connection open.
    pub(super) fn is_crowded(&self) -> bool {
        self.waiting.load(Ordering::Relaxed) > 0
    }
}

impl Connection {
    pub(super) fn begin_request(&self) {
        *lock(&self.idle_from) = None;
    }

    /// The final head is about to be written, and no interim response may follow it.
    pub(super) fn end_request(&self) {
        self.interim.store(0, Ordering::Relaxed);
        *lock(&self.idle_from) = Some(Instant::now() + AFTER_ANSWER);
    }

    /// Must be called from the connection's own task, which flushes its socket next.
    pub(super) fn send_interim(&self, status: StatusCode) {
        self.interim.store(status.as_u16(), Ordering::Relaxed);
    }

    pub(super) fn take_interim(&self) -> Option<StatusCode> {
        let status = StatusCode::from_u16(self.interim.load(Ordering::Relaxed)).ok()?;
        self.interim.store(0, Ordering::Relaxed);
        Some(status)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        lock(&self.connections.open).remove(&Arc::as_ptr(&self.connection).addr());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_newcomer_displaces_an_idle_client_and_neither_a_busy_nor_a_new_one() {
        let connections = Connections::new(3);
        let admit = || connections.admit(CancellationToken::new());
        let (busy, new, idle) = (admit().await, admit().await, admit().await);
        busy.connection.begin_request();
        idle.connection.end_request();
        let leaves = async {
            idle.connection.closing.cancelled().await;
            assert!(connections.is_crowded());
            drop(idle);
        };
        tokio::join!(admit(), leaves);
        assert!(!connections.is_crowded());
        assert!(!busy.connection.closing.is_cancelled() && !new.connection.closing.is_cancelled());
    }
}
