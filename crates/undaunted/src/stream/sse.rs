//! Holds the bytes of a stream of server-sent events. How its input is split changes nothing.

use bytes::{Bytes, BytesMut};
use serde::de::IgnoredAny;

use super::holder::{Ending, HoldBack, Holder};
use crate::dialect::sse::{self, Boundaries, Fields};
use crate::dialect::{Rules, cut_short, no_answer};
use crate::recovery::Signal;
use crate::{Failure, Kind};

/// The largest event. Generated images arrive as single events.
const MAX_EVENT: usize = 16 << 20;

/// A [`Holder`] for bytes, which releases the target's own, in whole events.
#[derive(Debug)]
pub struct SseHolder {
    holder: Holder,
    boundaries: Boundaries,
    /// Frames that may be sent, then frames that are held, then the beginning of a frame.
    buffer: BytesMut,
    released: usize,
    framed: usize,
    has_events: bool,
    opening: Option<String>,
    error_data: Option<String>,
}

impl SseHolder {
    /// A holder for one stream.
    pub fn new(hold: HoldBack) -> Self {
        Self {
            holder: Holder::new(hold),
            boundaries: Boundaries::default(),
            buffer: BytesMut::new(),
            released: 0,
            framed: 0,
            has_events: false,
            opening: None,
            error_data: None,
        }
    }

    /// Sets the user's rules, which apply to the stream's errors and finish reasons.
    #[must_use]
    pub fn with_rules(self, rules: Rules) -> Self {
        Self { holder: self.holder.with_rules(rules), ..self }
    }

    /// Takes the next bytes. An error means that the stream has failed; what was released before it stays released.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<(), Failure> {
        self.holder.note_bytes();
        self.buffer.extend_from_slice(bytes);
        while let Some(length) = self.boundaries.find(&self.buffer[self.framed..]) {
            self.read_frame(length)?;
        }
        check_size(self.buffer.len() - self.framed)
    }

    /// Ends the stream, which closed cleanly unless it `broke`.
    pub fn end(&mut self, broke: Option<Failure>) -> Ending {
        let (held, released) = (sse::trim(&self.buffer), self.released);
        let is_other_text = !held.is_empty() && !sse::is_stream(held) && Fields::of(held).is_none();
        if broke.is_none() && !self.has_events && is_other_text {
            return Ending::Broken(no_answer());
        }
        let ending = match self.read_last_frame() {
            Ok(()) => self.holder.end(broke),
            Err(failure) => Ending::Broken(broke.filter(|_| failure.kind == Kind::Network).unwrap_or(failure)),
        };
        self.released = if matches!(ending, Ending::Whole(_)) { self.buffer.len() } else { released };
        ending
    }

    /// The next signal for the state machine. Take them all after each [`feed`](Self::feed), and before the bytes.
    pub fn poll_signal(&mut self) -> Option<Signal> {
        self.holder.poll_signal()
    }

    /// The bytes that the client may now see.
    pub fn take_released(&mut self) -> Option<Bytes> {
        let length = std::mem::take(&mut self.released);
        self.framed = self.framed.saturating_sub(length);
        let released = (length > 0).then(|| self.buffer.split_to(length).freeze());
        // Otherwise a stream would keep, for the rest of its life, room for the most that it ever held.
        if self.buffer.is_empty() {
            self.buffer = BytesMut::new();
        }
        released
    }

    /// The data of the event that opened the stream, once, if that was held.
    pub fn take_opening(&mut self) -> Option<String> {
        self.opening.take()
    }

    /// The data of the event at which the stream failed.
    pub fn error_data(&self) -> Option<&str> {
        self.error_data.as_deref()
    }

    /// How many bytes are held.
    pub fn held_len(&self) -> usize {
        self.buffer.len() - self.released
    }

    /// All that was never taken.
    pub fn into_held(self) -> Bytes {
        self.buffer.freeze()
    }

    /// As [`Holder::is_answered`].
    pub fn is_answered(&self) -> bool {
        self.holder.is_answered()
    }

    /// As [`Holder::is_over`].
    pub fn is_over(&self) -> bool {
        self.holder.is_over()
    }

    /// A frame without its blank line counts only if nothing else is missing from it.
    fn read_last_frame(&mut self) -> Result<(), Failure> {
        match Fields::of(&self.buffer[self.framed..]).map(|fields| fields.data).as_deref() {
            Some("[DONE]") => {}
            // Without the blank line, some SDKs would never see it.
            Some(data) if serde_json::from_str::<IgnoredAny>(data).is_ok() => self.buffer.extend_from_slice(b"\n\n"),
            Some(data) if !self.holder.has_ended() && !"[DONE]".starts_with(data) => return Err(cut_short()),
            _ => {
                self.buffer.truncate(self.framed);
                return Ok(());
            }
        }
        self.read_frame(self.buffer.len() - self.framed)
    }

    fn read_frame(&mut self, length: usize) -> Result<(), Failure> {
        check_size(length)?;
        let fields = Fields::of(&self.buffer[self.framed..][..length]);
        let (name, data) = fields.as_ref().map_or((None, ""), |fields| (fields.event, &fields.data));
        let flows = self.holder.push_event(name, data).inspect_err(|_| self.error_data = Some(data.to_owned()))?;
        let is_event = data.starts_with('{') && !name.is_some_and(|name| name == "ping" || name == "keepalive");
        if is_event && !flows && !self.has_events {
            self.opening = Some(data.to_owned());
        }
        self.has_events |= is_event;
        self.framed += length;
        if flows {
            self.released = self.framed;
        }
        Ok(())
    }
}

fn check_size(length: usize) -> Result<(), Failure> {
    let too_large =
        || Failure::new(Kind::Other).with_reason("an event of the stream is larger than the limit of 16 MiB");
    if length > MAX_EVENT { Err(too_large()) } else { Ok(()) }
}
