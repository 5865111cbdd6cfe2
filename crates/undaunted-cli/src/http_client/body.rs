//! The body of an upstream's response.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use hyper::body::Incoming;

use super::{HttpError, Pool};

/// A response body whose errors come classified.
#[derive(Debug)]
pub(crate) struct Body {
    incoming: Incoming,
    /// Counts this stream against its pool for as long as it is open.
    _pool: Option<Arc<Pool>>,
}

impl Body {
    pub(super) fn new(incoming: Incoming, pool: Option<Arc<Pool>>) -> Self {
        Self { incoming, _pool: pool }
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = HttpError;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, HttpError>>> {
        Pin::new(&mut self.incoming).poll_frame(cx).map_err(HttpError::cut_short)
    }

    fn is_end_stream(&self) -> bool {
        self.incoming.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.incoming.size_hint()
    }
}
