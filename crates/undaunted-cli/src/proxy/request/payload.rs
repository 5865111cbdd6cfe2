//! A request's body, and the edits that a target may need.

use std::ops::Range;

use bytes::Bytes;
use undaunted::dialect::json::Object;
use undaunted::dialect::{Api, Budget};

use super::json;
use crate::place::place;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, Clone, Default)]
pub(in crate::proxy) struct Payload {
    pub(in crate::proxy) bytes: Bytes,
    /// Where the value of `model` lies.
    pub(super) model_span: Option<Range<usize>>,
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

    /// The same without the oldest turns of its history, if it has any to drop.
    pub(in crate::proxy) fn compacted(&self, api: Api) -> Option<Self> {
        let shorter = Self::new(api.dialect().compact(&self.bytes, Budget::Overflow)?);
        let model_span = shorter.span_of(&Object::parse(shorter.text()).ok()?, "model");
        Some(Self { model_span, ..shorter })
    }
}
