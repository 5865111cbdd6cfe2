//! The host's handle on one call.

use std::sync::{Arc, MutexGuard};

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http::{Response, StatusCode};
use tokio::task::AbortHandle;
use undaunted::{Failure, Kind, Report};

use super::mailbox::{Mailbox, Order, Piece, Reply, State, WINDOW, header};
use crate::sync::lock;

/// A call in progress. No method blocks, and news of an attempt that has been aborted is ignored.
///
/// The waker fires when an order or a reply arrives and none was waiting, and the host must then look for orders: no
/// attempt times out until it has. In a forked child, a call of the parent's only says that it is broken. Dropping a
/// call cancels it.
pub struct Call {
    process: u32,
    running: Option<(Arc<Mailbox>, AbortHandle)>,
}

impl Call {
    pub(super) fn new(mailbox: Arc<Mailbox>, task: AbortHandle) -> Self {
        Self { process: std::process::id(), running: Some((mailbox, task)) }
    }

    /// The next thing to do. Orders go on until [`Order::Done`], which may come after the reply has ended.
    pub fn next_order(&self) -> Option<Order> {
        let Some(mut state) = self.state() else { return Some(Order::Done) };
        if std::mem::take(&mut state.is_asked) {
            self.note_change();
        }
        state.orders.pop_front()
    }

    /// The next part of the response. While parts are left unread, the target is made to wait.
    pub fn next_reply(&self) -> Option<Reply> {
        let Some(mut state) = self.state() else { return Some(Reply::Broken { attempt: None }) };
        let reply = state.replies.pop_front()?;
        if let Reply::Chunk(chunk) = &reply {
            state.unread -= chunk.len();
            self.note_change();
        }
        Some(reply)
    }

    /// An attempt has begun to wait for one of the host's connections, or has got one. That wait is not its target's
    /// silence, and an attempt that ends in it was not sent.
    pub fn queued(&self, attempt: u32, is_queued: bool) {
        self.tell(attempt, Piece::Queued(is_queued));
    }

    /// An attempt's response has begun. Its body is to be given decoded, whatever `content-encoding` says.
    pub fn head(&self, attempt: u32, status: u16, headers: &[(String, String)]) {
        let Ok(status) = StatusCode::from_u16(status) else {
            return self.fail(attempt, Failure::new(Kind::Network).with_reason("the response has no valid status"));
        };
        let (mut head, ()) = Response::new(()).into_parts();
        head.status = status;
        for (name, value) in headers.iter().filter_map(header) {
            // Only a response with tens of thousands of headers loses any.
            let _ = head.headers.try_append(name, value);
        }
        if head.headers.remove(CONTENT_ENCODING).is_some() {
            head.headers.remove(CONTENT_LENGTH);
        }
        self.tell(attempt, Piece::Head(Box::new(head)));
    }

    /// More of an attempt's body. After `false`, the host reads no more of it until [`Order::Resume`].
    pub fn chunk(&self, attempt: u32, chunk: Bytes) -> bool {
        chunk.is_empty() || self.tell(attempt, Piece::Chunk(chunk))
    }

    /// An attempt's body is whole.
    pub fn end(&self, attempt: u32) {
        self.tell(attempt, Piece::End);
    }

    /// An attempt got no response, or only part of one.
    pub fn fail(&self, attempt: u32, failure: Failure) {
        self.tell(attempt, Piece::Failed(failure));
    }

    /// The client has left.
    pub fn cancel(&self) {
        self.running().inspect(|(_, task)| task.abort());
    }

    /// The account of the call, once it has ended.
    pub fn report(&self) -> Option<Report> {
        self.state()?.report.clone()
    }

    /// Returns whether there is room for more.
    fn tell(&self, attempt: u32, piece: Piece) -> bool {
        let Some(mut state) = self.state() else { return true };
        let Some(sending) = state.sending.get_mut(&attempt) else { return true };
        let is_last = matches!(piece, Piece::End | Piece::Failed(_));
        sending.unread += if let Piece::Chunk(chunk) = &piece { chunk.len() } else { 0 };
        let has_room = sending.unread < WINDOW;
        // If nobody listens any more, the order to abort is on its way.
        let _ = sending.pieces.send(piece);
        if is_last {
            state.sending.remove(&attempt);
        }
        state.has_news = true;
        self.note_change();
        has_room
    }

    fn note_change(&self) {
        self.running().inspect(|(mailbox, _)| mailbox.changes.notify_waiters());
    }

    fn state(&self) -> Option<MutexGuard<'_, State>> {
        self.running().map(|(mailbox, _)| lock(&mailbox.state))
    }

    fn running(&self) -> Option<&(Arc<Mailbox>, AbortHandle)> {
        self.running.as_ref().filter(|_| self.process == std::process::id())
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.cancel();
        let is_ours = self.state().map(|mut state| {
            state.is_deserted = true;
            state.sending.clear();
            self.note_change();
        });
        if is_ours.is_none() {
            std::mem::forget(self.running.take());
        }
    }
}
