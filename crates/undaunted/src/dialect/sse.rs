//! Server-sent events: where each frame ends, and what it says.
//!
//! A library's parser yields events, but clients must get the target's own bytes, and providers put errors where the
//! standard has no place for them.

use std::borrow::Cow;

/// Scans a growing buffer for blank lines, looking at each byte once.
#[derive(Debug, Default)]
pub(crate) struct Boundaries {
    scanned: usize,
    in_line: bool,
    after_return: bool,
}

impl Boundaries {
    /// The length of the frame with which `bytes` begins, once all of it is there. After `Some`, the next call
    /// must begin where that frame ended.
    pub(crate) fn find(&mut self, bytes: &[u8]) -> Option<usize> {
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

/// Splits a stream that is all there into its frames. The last may lack its blank line.
pub fn frames(mut stream: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let length = Boundaries::default().find(stream).unwrap_or(stream.len());
        stream.split_off(..length).filter(|frame| !frame.is_empty())
    })
}

/// The fields of a frame that carries data.
#[derive(Debug)]
#[non_exhaustive]
pub struct Fields<'a> {
    /// The name of the event, if it has one.
    pub event: Option<&'a str>,
    /// Its data lines, joined.
    pub data: Cow<'a, str>,
}

impl<'a> Fields<'a> {
    /// Reads one frame; `None` for a comment or a blank line.
    pub fn of(frame: &'a [u8]) -> Option<Self> {
        let mut rest = trim(frame);
        // Gemini and some gateways break into a stream with an error in plain JSON.
        if matches!(rest.first(), Some(b'{' | b'[')) {
            return Some(Self { event: None, data: text(rest) });
        }
        let (mut event, mut data) = (None, None::<Cow<'a, str>>);
        while !rest.is_empty() {
            let length = memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
            let line = &rest[..length];
            rest = rest.get(length + 1..).unwrap_or_default();
            let value = |name: &str| line.strip_prefix(name.as_bytes()).map(|it| it.strip_prefix(b" ").unwrap_or(it));
            if let Some(more) = value("data:") {
                match &mut data {
                    Some(data) => data.to_mut().extend(["\n", &text(more)]),
                    None => data = Some(text(more)),
                }
            } else if let Some(name) = value("event:") {
                event = str::from_utf8(name).ok();
            } else if let Some(error) = value("error:") {
                // llama.cpp has used a field of its own, which clients pass over in silence.
                return Some(Self { event: Some("error"), data: text(error) });
            }
        }
        Some(Self { event, data: data? })
    }
}

/// Whether a body begins as a stream does.
pub(crate) fn is_stream(body: &[u8]) -> bool {
    ["data:", "event:", "id:", "retry:", "error: {", ":"].iter().any(|field| body.starts_with(field.as_bytes()))
}

/// The events of a stream that is all there.
pub(crate) fn events(body: &[u8]) -> impl Iterator<Item = Fields<'_>> {
    frames(body).filter_map(Fields::of)
}

/// A body without its byte order mark, and the white space around it.
pub(crate) fn trim(body: &[u8]) -> &[u8] {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii()
}

fn text(bytes: &[u8]) -> Cow<'_, str> {
    // The strict check is several times faster than the lossy one.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}
