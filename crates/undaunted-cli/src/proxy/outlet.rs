//! The client's end of a call. Every wait of the call passes through here, so that keep-alives are sent and a
//! client that leaves is noticed whatever the call is waiting for.

use std::pin::Pin;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until, timeout_at};
use tokio_util::sync::CancellationToken;

use super::reply::{Body, Broken, Reply, response};
use super::stream::Pulse;

const ATTEMPTS: HeaderName = HeaderName::from_static("x-undaunted-attempts");
const TARGET: HeaderName = HeaderName::from_static("x-undaunted-target");
const COMPACTED: HeaderName = HeaderName::from_static("x-undaunted-compacted");

/// Stands for "no limit", and keeps arithmetic on instants from overflowing.
pub(super) const FOREVER: Duration = Duration::from_hours(24 * 365);
/// A keep-alive this close before a limit is skipped, which leaves us free to answer with an error status.
const NEARLY: Duration = Duration::from_millis(50);
/// How long a client has to make room for the last piece of a body.
const PARTING: Duration = Duration::from_secs(60);

pub(super) fn from_now(wait: Duration) -> Instant {
    Instant::now() + wait.min(FOREVER)
}

/// Why a wait ended early.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Interruption {
    Timeout,
    /// The target has been silent for as long as the client would have waited without our keep-alives.
    Impatience,
    ClientLeft,
    Shutdown,
}

/// What we add to a response's head.
#[derive(Default)]
pub(super) struct Stamp {
    pub(super) attempts: u32,
    pub(super) target: Option<HeaderValue>,
    pub(super) is_compacted: bool,
}

impl Stamp {
    pub(super) fn apply(&self, headers: &mut HeaderMap) {
        headers.insert(ATTEMPTS, self.attempts.into());
        if let Some(target) = &self.target {
            headers.insert(TARGET, target.clone());
        }
        if self.is_compacted {
            headers.insert(COMPACTED, HeaderValue::from_static("true"));
        }
    }
}

enum State {
    Unanswered(oneshot::Sender<Response<Body>>),
    Flowing(mpsc::Sender<Result<Bytes, Broken>>),
    Closed,
}

pub(super) struct Outlet {
    state: State,
    pub(super) stamp: Stamp,
    /// Only a stream has one.
    pub(super) pulse: Option<Box<Pulse>>,
    /// The head of the attempt in progress, which goes out with the first piece of the body.
    offered: Option<(StatusCode, HeaderMap)>,
    stop: CancellationToken,
}

impl Outlet {
    pub(super) fn new(pulse: Option<Box<Pulse>>, stop: CancellationToken) -> Self {
        Self { state: State::Closed, stamp: Stamp::default(), pulse, offered: None, stop }
    }

    /// Attaches a client, which is given the response as soon as its head is known.
    pub(super) fn connect(&mut self) -> oneshot::Receiver<Response<Body>> {
        let (sender, head) = oneshot::channel();
        self.state = State::Unanswered(sender);
        head
    }

    /// Whether the head has gone, so that only a body's pieces can follow.
    pub(super) fn is_flowing(&self) -> bool {
        matches!(self.state, State::Flowing(_))
    }

    pub(super) fn offer(&mut self, status: StatusCode, headers: HeaderMap) {
        self.offered = Some((status, headers));
    }

    /// Forgets what was to be sent on behalf of an attempt that has ended.
    pub(super) fn withdraw_offer(&mut self) {
        self.offered = None;
        if let Some(pulse) = &mut self.pulse {
            pulse.set_opening(None);
        }
    }

    /// Waits for `work`, but not past `limit`. It comes pinned, since each `async fn` that a future is passed through
    /// by value keeps a copy of it.
    pub(super) async fn attend<T>(
        &mut self,
        mut work: Pin<&mut impl Future<Output = T>>,
        limit: Instant,
    ) -> Result<T, Interruption> {
        loop {
            let now = Instant::now();
            if now >= limit {
                return Err(Interruption::Timeout);
            }
            let beat = self.pulse.as_ref().map(|pulse| pulse.due).filter(|due| *due + NEARLY < limit);
            if beat.is_some_and(|due| due <= now) {
                self.beat();
                continue;
            }
            tokio::select! {
                biased;
                interruption = self.interruption() => return Err(interruption),
                done = &mut work => return Ok(done),
                () = sleep_until(beat.unwrap_or(limit)) => {}
            }
        }
    }

    /// Until the head has gone, a client that leaves drops the whole call, so there is nothing to watch.
    async fn interruption(&self) -> Interruption {
        let State::Flowing(pieces) = &self.state else { return std::future::pending().await };
        match self.stop.run_until_cancelled(pieces.closed()).await {
            Some(()) => Interruption::ClientLeft,
            None => Interruption::Shutdown,
        }
    }

    fn beat(&mut self) {
        let Some(beat) = self.pulse.as_mut().map(|pulse| pulse.beat()) else { return };
        if let Some(pieces) = self.open() {
            // A client that has not read the last piece is not waiting for another.
            let _ = pieces.try_send(Ok(beat));
        }
    }

    /// Sends the next piece of the body, after the head if that has not gone.
    pub(super) async fn send(&mut self, piece: Bytes, limit: Instant) -> Result<(), Interruption> {
        let piece = match &mut self.pulse {
            Some(pulse) => pulse.pass(piece),
            None => piece,
        };
        let pieces = self.open().ok_or(Interruption::ClientLeft)?;
        timeout_at(limit, pieces.send(Ok(piece)))
            .await
            .map_err(|_| Interruption::Timeout)?
            .or(Err(Interruption::ClientLeft))
    }

    /// Sends the head if it has not gone, and gives the way to the body.
    pub(super) fn open(&mut self) -> Option<&mpsc::Sender<Result<Bytes, Broken>>> {
        if let State::Unanswered(_) = self.state {
            let (status, mut headers) = self.offered.take().unwrap_or_else(|| {
                let headers = [(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-cache")];
                (
                    StatusCode::OK,
                    headers.map(|(name, value)| (name, HeaderValue::from_static(value))).into_iter().collect(),
                )
            });
            if self.pulse.is_some() {
                headers.remove(CONTENT_LENGTH);
            }
            let (pieces, body) = mpsc::channel(2);
            self.answer(response(status, headers, Body::Flowing(body)));
            self.state = State::Flowing(pieces);
        }
        match &self.state {
            State::Flowing(pieces) => Some(pieces),
            _ => None,
        }
    }

    /// Answers in one piece. The head must not have gone.
    pub(super) fn reply(&mut self, reply: Reply) {
        self.answer(reply.into_response());
    }

    fn answer(&mut self, mut response: Response<Body>) {
        self.stamp.apply(response.headers_mut());
        if let State::Unanswered(head) = std::mem::replace(&mut self.state, State::Closed) {
            // The receiver and this call are dropped together.
            let _ = head.send(response);
        }
    }

    /// Ends a body with one last piece, or by breaking it off.
    pub(super) async fn close(&mut self, last: Result<Bytes, Broken>) {
        if let State::Flowing(pieces) = std::mem::replace(&mut self.state, State::Closed) {
            let _ = timeout_at(from_now(PARTING), pieces.send(last)).await;
        }
    }
}
