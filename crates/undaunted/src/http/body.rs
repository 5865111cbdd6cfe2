//! Reads enough of a response during its attempt for a broken body to be retried, and an error read.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::{Bytes, BytesMut};
use http::{HeaderMap, Response};
use http_body::{Body, Frame, SizeHint};
use http_body_util::BodyExt;

/// An error from the client underneath, or from a response's body. Downcast it for the original.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

const MOST_HELD: usize = 8 << 20;

/// A response's body, unchanged, of which the start or the whole has already been received.
///
/// An error, or a body of known length, is read during its attempt, up to 8 MiB. Any other may be
/// an endless stream, so it is handed over at its headers and not retried after them.
pub struct ReadAhead<B> {
    start: Bytes,
    trailers: Option<HeaderMap>,
    rest: Option<Pin<Box<B>>>,
}

impl<B: Body<Data = Bytes, Error: Into<BoxError>>> ReadAhead<B> {
    pub(super) async fn read(response: Response<B>) -> Result<Response<Self>, BoxError> {
        let (parts, body) = response.into_parts();
        let wanted =
            parts.status.as_u16() >= 400 || body.size_hint().upper().is_some_and(|size| size <= MOST_HELD as u64);
        let (mut start, mut trailers, mut rest) = (BytesMut::new(), None, Some(Box::pin(body)));
        while let Some(body) = rest.as_mut().filter(|_| wanted && start.len() <= MOST_HELD) {
            match body.frame().await.transpose().map_err(Into::into)?.map(Frame::into_data) {
                Some(Ok(data)) => start.extend_from_slice(&data),
                Some(Err(last)) => (trailers, rest) = (last.into_trailers().ok(), None),
                None => rest = None,
            }
        }
        Ok(Response::from_parts(parts, Self { start: start.freeze(), trailers, rest }))
    }
}

impl<B> ReadAhead<B> {
    pub(super) fn start(&self) -> &[u8] {
        &self.start
    }

    pub(super) fn is_whole(&self) -> bool {
        self.rest.is_none()
    }
}

impl<B: Body<Data = Bytes>> Body for ReadAhead<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        if !self.start.is_empty() {
            return Poll::Ready(Some(Ok(Frame::data(std::mem::take(&mut self.start)))));
        }
        match &mut self.rest {
            Some(rest) => rest.as_mut().poll_frame(context),
            None => Poll::Ready(self.trailers.take().map(Frame::trailers).map(Ok)),
        }
    }

    fn is_end_stream(&self) -> bool {
        self.start.is_empty() && self.trailers.is_none() && self.rest.as_ref().is_none_or(|rest| rest.is_end_stream())
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.start.len() as u64)
            + self.rest.as_ref().map_or(SizeHint::with_exact(0), |rest| rest.size_hint())
    }
}

impl<B> fmt::Debug for ReadAhead<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadAhead").field("bytes_held", &self.start.len()).finish_non_exhaustive()
    }
}
