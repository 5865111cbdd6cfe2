//! A request's body, and the edits that a target may need.

use std::ops::Range;

use bytes::Bytes;
use undaunted::dialect::json::Object;

use super::json;
use crate::place::place;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, Clone, Default)]
pub(in crate::proxy) struct Payload {
    pub(in crate::proxy) bytes: Bytes,
    /// Where the value of `model` lies.
    pub(in crate::proxy) model_span: Option<Range<usize>>,
}

impl Payload {
    pub(in crate::proxy) fn new(bytes: impl Into<Bytes>) -> Self {
        Self { bytes: bytes.into(), model_span: None }
    }

    pub(super) fn text(&self) -> &[u8] {
        self.bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.bytes)
    }

    /// Where the value of `key` lies, given the `request` that was read from this.
    pub(super) fn span_of(&self, request: &Object<'_>, key: &str) -> Option<Range<usize>> {
        request.get(key).map(|value| place(&self.bytes[..], value))
    }

    pub(in crate::proxy) fn with_model(&self, model: &str) -> Bytes {
        match self.model_span.clone() {
            Some(span) => json::replace(&self.bytes, span, model).into(),
            None => json::append(&self.bytes, "model", model).into(),
        }
    }

    /// Where the value of `model` lies in a request that we have rewritten.
    pub(in crate::proxy) fn model_span_in(request: &[u8]) -> Option<Range<usize>> {
        let text = request.strip_prefix(BYTE_ORDER_MARK).unwrap_or(request);
        Object::parse(text).ok()?.get("model").map(|value| place(request, value))
    }
}
