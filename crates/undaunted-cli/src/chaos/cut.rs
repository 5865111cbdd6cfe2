//! A body that breaks off before its end.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::Frame;

use crate::http_client::{Body, HttpError};

/// A cut comes within this many of the body's pieces.
pub(super) const MOST_PIECES: usize = 8;

/// Passes on all but the second half of its last piece, then fails.
///
/// Any piece may turn out to be the body's last, so half of each is kept back until the next arrives.
pub(super) struct Cut {
    body: Body,
    pieces_left: usize,
    kept_back: Bytes,
    paused: bool,
}

impl Cut {
    pub(super) fn new(body: Body, pieces: usize) -> Self {
        Self { body, pieces_left: pieces, kept_back: Bytes::new(), paused: false }
    }
}

impl http_body::Body for Cut {
    type Data = Bytes;
    type Error = HttpError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, HttpError>>> {
        if self.pieces_left > 0
            && let Some(Ok(mut piece)) = ready!(Pin::new(&mut self.body).poll_frame(cx)?).map(Frame::into_data)
        {
            self.pieces_left -= 1;
            let second_half = piece.split_off(piece.len() / 2);
            let earlier = std::mem::replace(&mut self.kept_back, second_half);
            return Poll::Ready(Some(Ok(Frame::data([earlier, piece].concat().into()))));
        }
        self.pieces_left = 0;
        // A server writes out what it has only when the body pauses, and discards it on an error.
        if !std::mem::replace(&mut self.paused, true) {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        Poll::Ready(Some(Err(HttpError::broken("chaos: the response was cut short"))))
    }
}
