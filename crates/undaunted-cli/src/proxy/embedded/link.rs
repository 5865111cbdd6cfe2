//! The engine's side of one call: attempts that the host sends, as responses that the proxy can read.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use http_body::Frame;
use tokio::sync::mpsc;
use undaunted::driver::SkippingClock;
use undaunted::gate::Gates;
use undaunted::recovery::Signal;
use undaunted::{Kind, Outcome, Report};

use super::catch_up::catch_up;
use super::mailbox::{Mailbox, Order, Piece, Sending, WINDOW, listed};
use crate::http_client::{Body, HttpError};
use crate::proxy::host::{HasOwnCredential, Host};
use crate::sync::lock;

/// How long a stream may take to end after its last event. If it does, its connection can be used again.
const LINGER: Duration = Duration::from_millis(100);

/// When the last of its holders has gone, the host is told that the call is done.
pub(super) struct Link {
    pub(super) mailbox: Arc<Mailbox>,
    pub(super) gates: Gates,
    pub(super) clock: SkippingClock,
    /// That of the client's own URL.
    pub(super) origin: String,
    pub(super) catching_up: Mutex<Option<BoxFuture<'static, ()>>>,
}

impl Host for Link {
    fn gates(&self) -> &Gates {
        &self.gates
    }

    fn clock(&self) -> &SkippingClock {
        &self.clock
    }

    fn poll_caught_up(&self, context: &mut Context<'_>) -> Poll<()> {
        let mut catching_up = lock(&self.catching_up);
        if !lock(&self.mailbox.state).is_caught_up() {
            ready!(catching_up.get_or_insert_with(|| Box::pin(catch_up(self.mailbox.clone()))).as_mut().poll(context));
        }
        *catching_up = None;
        lock(&self.mailbox.state).has_news = false;
        Poll::Ready(())
    }

    fn send<'a>(
        self: Arc<Self>,
        attempt: u32,
        request: Request<Bytes>,
        signal: &'a (dyn Fn(Signal) + Sync),
    ) -> BoxFuture<'a, Result<Response<Body>, HttpError>> {
        let ((mut head, body), (sender, pieces)) = (request.into_parts(), mpsc::unbounded_channel());
        let url = head.uri.to_string();
        let is_at_origin = url.strip_prefix(&self.origin).is_some_and(|path| path.starts_with('/'));
        let is_home = is_at_origin && head.extensions.get::<HasOwnCredential>().is_none();
        head.headers.remove(http::header::HOST);
        head.headers.remove(http::header::CONTENT_LENGTH);
        {
            let mut state = lock(&self.mailbox.state);
            if !state.is_deserted {
                state.sending.insert(attempt, Sending { pieces: sender, unread: 0 });
            }
        }
        let (method, headers) = (head.method.to_string(), listed(&head.headers));
        self.mailbox.order(Order::Send { attempt, method, url, headers, body, is_home });
        let mut exchange = Exchange(Some(Listener { link: self, attempt, pieces }));
        Box::pin(async move {
            loop {
                match poll_fn(|context| exchange.poll_piece(context)).await {
                    Some(Piece::Queued(is_queued)) => signal(if is_queued { Signal::Queued } else { Signal::Sent }),
                    Some(Piece::Head(head)) => break Ok(Response::from_parts(*head, Body::made(exchange))),
                    Some(Piece::Failed(failure)) => break Err(failure.into()),
                    _ => break Err(HttpError::broken("the client's transport gave no response")),
                }
            }
        })
    }

    fn note_committed(&self, attempt: u32) {
        lock(&self.mailbox.state).speaker = Some(attempt);
    }

    fn note_report(&self, report: &Report) {
        let mut state = lock(&self.mailbox.state);
        let speaker = report.winning_attempt().or_else(|| report.leading_attempt());
        state.speaker = speaker.map(|attempt| attempt.number).or(state.speaker);
        state.report = Some(report.clone());
    }

    fn note_unanswered(&self, kind: Kind) {
        lock(&self.mailbox.state).unanswered = Some(kind);
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.mailbox.order(Order::Done);
    }
}

impl std::fmt::Debug for Link {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Link").field("origin", &self.origin).finish_non_exhaustive()
    }
}

/// Hears of one attempt, and has it aborted if it is dropped before the attempt's end.
struct Listener {
    link: Arc<Link>,
    attempt: u32,
    pieces: mpsc::UnboundedReceiver<Piece>,
}

impl Listener {
    fn note_read(&self, size: usize) {
        let has_new_room = lock(&self.link.mailbox.state).sending.get_mut(&self.attempt).is_some_and(|sending| {
            sending.unread -= size;
            (WINDOW.saturating_sub(size)..WINDOW).contains(&sending.unread)
        });
        if has_new_room {
            self.link.mailbox.order(Order::Resume { attempt: self.attempt });
        }
    }

    /// It runs once the call has had time to end, so it can tell whether this attempt was the answer.
    async fn let_finish(mut self) {
        let has_won = {
            let state = lock(&self.link.mailbox.state);
            state.speaker == Some(self.attempt)
                && state.report.as_ref().is_some_and(|report| report.outcome == Outcome::Success)
        };
        if has_won {
            let _ = tokio::time::timeout(LINGER, async { while self.pieces.recv().await.is_some() {} }).await;
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let was_sending = lock(&self.link.mailbox.state).sending.remove(&self.attempt).is_some();
        if was_sending {
            self.link.mailbox.order(Order::Abort { attempt: self.attempt });
        }
    }
}

/// An attempt's response. It holds nothing once that has ended.
struct Exchange(Option<Listener>);

impl Exchange {
    fn poll_piece(&mut self, context: &mut Context<'_>) -> Poll<Option<Piece>> {
        let Some(listener) = &mut self.0 else { return Poll::Ready(Some(Piece::End)) };
        let piece = ready!(listener.pieces.poll_recv(context));
        match &piece {
            Some(Piece::Chunk(chunk)) => listener.note_read(chunk.len()),
            Some(Piece::Queued(_) | Piece::Head(_)) => {}
            _ => self.0 = None,
        }
        Poll::Ready(piece)
    }
}

impl http_body::Body for Exchange {
    type Data = Bytes;
    type Error = HttpError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, HttpError>>> {
        Poll::Ready(match ready!(self.poll_piece(cx)) {
            Some(Piece::Chunk(chunk)) => Some(Ok(Frame::data(chunk))),
            Some(Piece::End) => None,
            Some(Piece::Failed(failure)) => Some(Err(failure.into())),
            Some(Piece::Queued(_) | Piece::Head(_)) | None => {
                Some(Err(HttpError::broken("the client's transport left the response")))
            }
        })
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if let Some((listener, runtime)) = self.0.take().zip(tokio::runtime::Handle::try_current().ok()) {
            runtime.spawn(listener.let_finish());
        }
    }
}
