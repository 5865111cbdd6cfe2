//! The way back to the client for a body that is sent in pieces, and the keep-alives between them.
//!
//! A call's attempts and its keep-alives share it. They all run in one task, so its lock is never contended.

use std::convert::Infallible;
use std::future::{pending, poll_fn};
use std::sync::Mutex;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use tokio::sync::mpsc;
use tokio::sync::mpsc::error::TrySendError;
use tokio::time::{Instant, sleep_until, timeout};

use super::reply::{Body, Broken, Provenance, response};
use super::stream::KeepAlive;
use crate::sync::lock;

/// How long a client has to make room for the last pieces of a body.
const PARTING: Duration = Duration::from_secs(60);

type Pieces = mpsc::Sender<Result<Bytes, Broken>>;

#[derive(Default)]
pub(super) struct Responder(Mutex<State>);

#[derive(Default)]
struct State {
    /// Set from the moment that the head is decided.
    pieces: Option<Pieces>,
    /// That head, until the connection takes it.
    head: Option<Box<Response<Body>>>,
    /// Only a stream of events has one.
    keep_alive: Option<Box<KeepAlive>>,
    /// The latest attempt, which a head that goes out with a keep-alive names.
    latest: Provenance,
    /// The number and head of an attempt whose events are being held.
    offered: Option<Box<(u32, StatusCode, HeaderMap)>>,
    /// The client has all of its answer, so its leaving cancels nothing.
    is_answered: bool,
}

impl Responder {
    /// Makes it a stream of events.
    pub(super) fn set_keep_alive(&self, keep_alive: KeepAlive) {
        lock(&self.0).keep_alive = Some(Box::new(keep_alive));
    }

    /// Stops the keep-alives, for a body in which they would make no sense.
    pub(super) fn unset_keep_alive(&self) {
        lock(&self.0).keep_alive = None;
    }

    pub(super) fn carries_events(&self) -> bool {
        lock(&self.0).keep_alive.is_some()
    }

    /// Whether the head has been decided, so that only a body's pieces can follow.
    pub(super) fn is_flowing(&self) -> bool {
        lock(&self.0).pieces.is_some()
    }

    pub(super) fn take_head(&self) -> Option<Response<Body>> {
        lock(&self.0).head.take().map(|head| *head)
    }

    pub(super) fn note_attempt(&self, provenance: Provenance) {
        lock(&self.0).latest = provenance;
    }

    /// Lets a keep-alive go out under this attempt's head, until the returned guard is dropped.
    pub(super) fn offer(&self, attempt: u32, status: StatusCode, headers: HeaderMap) -> Offer<'_> {
        let mut state = lock(&self.0);
        state.offered = Some(Box::new((attempt, status, headers)));
        state.set_opening(None);
        Offer { responder: self, attempt }
    }

    /// Decides the head, unless that has been done.
    pub(super) fn open(&self, status: StatusCode, headers: &HeaderMap, provenance: &Provenance) {
        let mut state = lock(&self.0);
        if state.pieces.is_none() {
            state.open(status, headers.clone(), provenance);
        }
    }

    pub(super) fn set_answered(&self, is_answered: bool) {
        lock(&self.0).is_answered = is_answered;
    }

    /// Makes a piece that is about to be sent agree with the keep-alives before it.
    pub(super) fn pass(&self, piece: Bytes) -> Bytes {
        match &mut lock(&self.0).keep_alive {
            Some(keep_alive) => keep_alive.pass(piece),
            None => piece,
        }
    }

    /// Sends the next piece of the body. If the client has no room for it, returns the wait for that room.
    /// A client that has left takes anything, since [`client_left`](Self::client_left) is what ends its call.
    pub(super) fn send(&self, piece: Bytes) -> Option<impl Future<Output = ()> + use<>> {
        let (piece, state) = (self.pass(piece), lock(&self.0));
        let Err(TrySendError::Full(piece)) = state.pieces.as_ref()?.try_send(Ok(piece)) else { return None };
        let pieces = state.pieces.clone()?;
        Some(async move { drop(pieces.send(piece).await) })
    }

    /// Ends the body, after these last pieces. An error among them breaks it off.
    pub(super) async fn close(&self, last: impl IntoIterator<Item = Result<Bytes, Broken>>) {
        let Some(pieces) = lock(&self.0).pieces.take() else { return };
        for piece in last {
            let _ = timeout(PARTING, pieces.send(piece)).await;
        }
    }

    /// Sends keep-alives whenever the client has been sent nothing for a while.
    pub(super) async fn keep_alive(&self) -> Infallible {
        loop {
            let due = lock(&self.0).keep_alive_if_due();
            match due {
                Some(due) => sleep_until(due).await,
                None => pending().await,
            }
        }
    }

    /// Ends when the head has been decided. Like the next, it registers no waker, since whatever changes the state
    /// runs in the same task and is polled first.
    pub(super) async fn opened(&self) {
        poll_fn(|_| if self.is_flowing() { Poll::Ready(()) } else { Poll::Pending }).await;
    }

    /// Ends when a client that has had its head leaves without its answer. One that leaves sooner drops the call.
    pub(super) async fn client_left(&self) {
        let Some(pieces) = lock(&self.0).pieces.clone() else { return };
        pieces.closed().await;
        poll_fn(|_| if lock(&self.0).is_answered { Poll::Pending } else { Poll::Ready(()) }).await;
    }
}

impl State {
    fn open(&mut self, status: StatusCode, mut headers: HeaderMap, provenance: &Provenance) {
        let (pieces, body) = mpsc::channel(2);
        provenance.apply(&mut headers);
        self.head = Some(Box::new(response(status, headers, Body::Flowing(body))));
        self.pieces = Some(pieces);
    }

    fn set_opening(&mut self, data: Option<String>) {
        if let Some(keep_alive) = &mut self.keep_alive {
            keep_alive.set_opening(data);
        }
    }

    /// Returns when the next is due.
    fn keep_alive_if_due(&mut self) -> Option<Instant> {
        let keep_alive = self.keep_alive.as_mut()?;
        if keep_alive.due > Instant::now() {
            return Some(keep_alive.due);
        }
        // A client that has not read the last piece is not waiting for another.
        let event = match &self.pieces {
            Some(pieces) if pieces.capacity() == 0 => return Some(keep_alive.put_off()),
            _ => keep_alive.next(),
        };
        let due = keep_alive.put_off();
        if self.pieces.is_none() {
            let ours = || {
                let headers = [(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-cache")];
                (
                    StatusCode::OK,
                    headers.map(|(name, value)| (name, HeaderValue::from_static(value))).into_iter().collect(),
                )
            };
            let (status, headers) =
                self.offered.as_deref().map_or_else(ours, |(_, status, headers)| (*status, headers.clone()));
            self.open(status, headers, &self.latest.clone());
        }
        let _ = self.pieces.as_ref()?.try_send(Ok(event));
        Some(due)
    }
}

/// An attempt's claim on the keep-alives.
pub(super) struct Offer<'a> {
    responder: &'a Responder,
    attempt: u32,
}

impl Offer<'_> {
    /// Gives the keep-alives the data of the attempt's first event, whose id they then carry.
    pub(super) fn set_opening(&self, data: String) {
        self.if_current(|state| state.set_opening(Some(data)));
    }

    /// The attempt has become the answer, so its id stays on the keep-alives.
    pub(super) fn accept(self) {
        self.if_current(|state| state.offered = None);
    }

    fn if_current(&self, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.responder.0);
        if state.offered.as_ref().is_some_and(|offered| offered.0 == self.attempt) {
            change(&mut state);
        }
    }
}

impl Drop for Offer<'_> {
    fn drop(&mut self) {
        self.if_current(|state| {
            state.offered = None;
            state.set_opening(None);
        });
    }
}
