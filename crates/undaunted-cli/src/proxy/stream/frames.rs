//! Finds where each server-sent event ends.
//!
//! A parser yields events, but clients must get the target's own bytes, so the boundaries are found here and the
//! fields are left to `sse_stream`.

use std::convert::Infallible;

use futures_util::{FutureExt, StreamExt, stream};
use sse_stream::SseByteStream;

/// Scans a growing buffer for blank lines, looking at each byte once.
#[derive(Debug, Default)]
pub(super) struct Boundaries {
    scanned: usize,
    in_line: bool,
    after_return: bool,
}

impl Boundaries {
    /// The length of the frame with which `bytes` begins, once all of it is there. After `Some`, the next call
    /// must begin where that frame ended.
    pub(super) fn find(&mut self, bytes: &[u8]) -> Option<usize> {
        while let Some(text) = memchr::memchr2(b'\n', b'\r', &bytes[self.scanned..]) {
            let ending = bytes[self.scanned + text];
            let completes_pair = self.after_return && text == 0 && ending == b'\n';
            let is_blank = text == 0 && !self.in_line && !completes_pair;
            (self.scanned, self.in_line, self.after_return) = (self.scanned + text + 1, false, ending == b'\r');
            // The last byte of a frame's CRLF may come late. Alone, it is a frame that means nothing.
            if is_blank || (completes_pair && self.scanned == 1) {
                if self.after_return && bytes.get(self.scanned) == Some(&b'\n') {
                    (self.scanned, self.after_return) = (self.scanned + 1, false);
                }
                return Some(std::mem::take(&mut self.scanned));
            }
        }
        if self.scanned < bytes.len() {
            (self.scanned, self.in_line, self.after_return) = (bytes.len(), true, false);
        }
        None
    }
}

/// The fields of one frame that carries data.
#[derive(Debug)]
pub(super) struct Fields {
    pub(super) event: Option<String>,
    pub(super) data: String,
}

impl Fields {
    /// `None` for a comment or a blank line.
    pub(super) fn of(frame: &[u8]) -> Option<Self> {
        let text = String::from_utf8_lossy(frame);
        // Gemini and some gateways break into a stream with an error in plain JSON.
        if text.trim_start().starts_with(['{', '[']) {
            return Some(Self { event: None, data: text.into_owned() });
        }
        // The last frame of a stream may lack its blank line.
        let pieces = [text.as_bytes(), b"\n\n"].map(Ok::<_, Infallible>);
        let fields = SseByteStream::new(stream::iter(pieces)).next().now_or_never()??.ok()?;
        Some(Self { event: fields.event, data: fields.data? })
    }
}
