//! What a client is sent: a whole reply, or a body that arrives in pieces.

use std::borrow::Cow;
use std::io::{self, Read};
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use http_body::{Frame, SizeHint};
use tokio::sync::mpsc;

use super::limits::MAX_BODY;

/// Read by the OpenAI and Anthropic SDKs before their own retry.
pub(super) const SHOULD_RETRY: HeaderName = HeaderName::from_static("x-should-retry");

/// A response that is all in memory.
#[derive(Debug, Clone)]
pub(super) struct Reply {
    pub(super) status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
}

impl Reply {
    pub(super) fn new(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Self {
        let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(content_type))]);
        Self { status, headers, body: body.into() }
    }

    pub(super) fn json(status: StatusCode, document: &serde_json::Value) -> Self {
        Self::new(status, "application/json", document.to_string())
    }

    /// The body for us to read. The client gets the original, compressed or not.
    pub(super) fn decoded(&self) -> io::Result<Cow<'_, [u8]>> {
        match self.headers.get(CONTENT_ENCODING) {
            // A range of a compressed file cannot be decompressed by itself.
            Some(encoding)
                if encoding == "gzip" && self.status != StatusCode::PARTIAL_CONTENT && !self.body.is_empty() =>
            {
                let mut plain = Vec::new();
                MultiGzDecoder::new(&self.body[..]).take(MAX_BODY as u64).read_to_end(&mut plain)?;
                Ok(plain.into())
            }
            _ => Ok(self.body[..].into()),
        }
    }

    /// Whether it is a stream that was read whole.
    pub(super) fn holds_events(&self) -> bool {
        let is_document = |body: Cow<'_, [u8]>| matches!(body.trim_ascii_start(), [] | [b'{' | b'[' | b'<', ..]);
        self.status.is_success() && !self.decoded().map_or(true, is_document)
    }

    pub(super) fn into_response(self) -> Response<Body> {
        response(self.status, self.headers, Body::Whole(self.body))
    }
}

pub(super) fn response(status: StatusCode, headers: HeaderMap, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    response
}

/// Breaks off a response, which is the only way to say "failed" in a body whose format we do not know.
#[derive(Debug, thiserror::Error)]
#[error("the target's response was cut short")]
pub(super) struct Broken;

#[derive(Debug)]
pub(super) enum Body {
    Whole(Bytes),
    Flowing(mpsc::Receiver<Result<Bytes, Broken>>),
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Broken;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Broken>>> {
        match self.get_mut() {
            Self::Whole(bytes) if bytes.is_empty() => Poll::Ready(None),
            Self::Whole(bytes) => Poll::Ready(Some(Ok(Frame::data(std::mem::take(bytes))))),
            Self::Flowing(pieces) => pieces.poll_recv(cx).map_ok(Frame::data),
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Whole(bytes) if bytes.is_empty())
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Flowing(_) => SizeHint::default(),
        }
    }
}
