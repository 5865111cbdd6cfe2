//! What a client is sent: a whole reply, or a body that arrives in pieces.

use std::borrow::Cow;
use std::io::{self, Read};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};
use http_body::{Frame, SizeHint};
use serde_json::Value;
use tokio::sync::mpsc;
use undaunted::{Failure, Kind};

use super::headers::{Compression, compression};
use super::limits::MAX_BODY;

/// Read by the OpenAI and Anthropic SDKs before their own retry.
pub(super) const SHOULD_RETRY: HeaderName = HeaderName::from_static("x-should-retry");

const ATTEMPTS: HeaderName = HeaderName::from_static("x-undaunted-attempts");
const TARGET: HeaderName = HeaderName::from_static("x-undaunted-target");
const COMPACTED: HeaderName = HeaderName::from_static("x-undaunted-compacted");

/// How a response came about, which we add to its head.
#[derive(Debug, Clone, Default)]
pub(super) struct Provenance {
    pub(super) attempts: u32,
    pub(super) target: Option<HeaderValue>,
    pub(super) is_compacted: bool,
}

impl Provenance {
    pub(super) fn apply(&self, headers: &mut HeaderMap) {
        // A number would be allocated, and nearly every call has the same.
        let attempts = if self.attempts == 1 { HeaderValue::from_static("1") } else { self.attempts.into() };
        headers.insert(ATTEMPTS, attempts);
        if let Some(target) = &self.target {
            headers.insert(TARGET, target.clone());
        }
        if self.is_compacted {
            headers.insert(COMPACTED, HeaderValue::from_static("true"));
        }
    }
}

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

    pub(super) fn json(status: StatusCode, document: &Value) -> Self {
        Self::new(status, "application/json", document.to_string())
    }

    /// The body for us to read. The client gets the original, compressed or not.
    pub(super) fn decoded(&self) -> io::Result<Cow<'_, [u8]>> {
        match compression(&self.headers) {
            // A range of a compressed file cannot be decompressed by itself.
            Compression::Gzip if self.status != StatusCode::PARTIAL_CONTENT && !self.body.is_empty() => {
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

pub(super) fn broken_gzip(error: io::Error) -> Failure {
    Failure::new(Kind::Network).with_reason(format!("broken gzip: {error}"))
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
    /// A server discards what it has not yet written when a body fails, so the error comes one poll late.
    Breaking,
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Broken;

    fn poll_frame(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Broken>>> {
        match &mut *self {
            Self::Whole(bytes) if bytes.is_empty() => Poll::Ready(None),
            Self::Whole(bytes) => Poll::Ready(Some(Ok(Frame::data(std::mem::take(bytes))))),
            Self::Flowing(pieces) => match ready!(pieces.poll_recv(cx)) {
                Some(Err(Broken)) => {
                    *self = Self::Breaking;
                    cx.waker().wake_by_ref();
                    Poll::Pending
                }
                piece => Poll::Ready(piece).map_ok(Frame::data),
            },
            Self::Breaking => Poll::Ready(Some(Err(Broken))),
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Whole(bytes) if bytes.is_empty())
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Flowing(_) | Self::Breaking => SizeHint::default(),
        }
    }
}
