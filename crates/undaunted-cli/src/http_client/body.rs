//! The body of an upstream's response.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;

use super::connect::Pool;
use super::error::HttpError;

/// A response body whose errors come classified.
#[derive(Debug)]
pub(crate) struct Body(Source);

#[derive(Debug)]
enum Source {
    Wire {
        incoming: Incoming,
        /// Counts this stream against its pool for as long as it is open.
        _pool: Option<Arc<Pool>>,
    },
    Made(BoxBody<Bytes, HttpError>),
}

impl Body {
    pub(super) fn from_wire(incoming: Incoming, pool: Option<Arc<Pool>>) -> Self {
        Self(Source::Wire { incoming, _pool: pool })
    }

    /// A body that stands in for an upstream's.
    pub(crate) fn made(body: impl http_body::Body<Data = Bytes, Error = HttpError> + Send + Sync + 'static) -> Self {
        Self(Source::Made(body.boxed()))
    }

    /// The next bytes, or `None` at the end, which trailers also mark.
    pub(crate) async fn next_chunk(&mut self) -> Result<Option<Bytes>, HttpError> {
        if http_body::Body::is_end_stream(self) {
            return Ok(None);
        }
        Ok(self.frame().await.transpose()?.and_then(|frame| frame.into_data().ok()))
    }

    /// A stand-in that holds `bytes`.
    pub(crate) fn whole(bytes: impl Into<Bytes>) -> Self {
        Self::made(Full::new(bytes.into()).map_err(|never| match never {}))
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = HttpError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, HttpError>>> {
        match &mut self.0 {
            Source::Wire { incoming, .. } => Pin::new(incoming).poll_frame(cx).map_err(HttpError::cut_short),
            Source::Made(body) => Pin::new(body).poll_frame(cx),
        }
    }

    fn is_end_stream(&self) -> bool {
        match &self.0 {
            Source::Wire { incoming, .. } => incoming.is_end_stream(),
            Source::Made(body) => body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.0 {
            Source::Wire { incoming, .. } => incoming.size_hint(),
            Source::Made(body) => body.size_hint(),
        }
    }
}
