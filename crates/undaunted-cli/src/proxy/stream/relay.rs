//! Decides which bytes of a stream the client may see. It does no I/O, and how its input is split changes nothing.

use bytes::{Bytes, BytesMut};
use serde::de::IgnoredAny;
use undaunted::dialect::{Event, StreamReader};
use undaunted::failure::Circumstance;
use undaunted::{Failure, Kind, Usage};

use super::frames::{Boundaries, Fields};
use crate::config::Hold;
use crate::proxy::limits::{Excess, MAX_EVENT, Share};

/// Why a stream cannot go on.
#[derive(Debug, PartialEq)]
pub(in crate::proxy) enum Break {
    /// With the target's own error, if it sent one.
    Failed(Failure, Option<String>),
    TooLarge(Excess),
}

pub(in crate::proxy) struct Relay {
    hold: Hold,
    reader: StreamReader,
    boundaries: Boundaries,
    /// Frames that may be sent, then frames that are held, then the beginning of a frame.
    buffer: BytesMut,
    released: usize,
    framed: usize,
    share: Share,
    /// Frames are released as they come.
    is_flowing: bool,
    /// The target has ended its answer, well or with a bad sample.
    is_answered: bool,
    has_new_content: bool,
    has_data: bool,
    first_data: Option<String>,
}

impl Relay {
    pub(in crate::proxy) fn new(hold: Hold, share: Share) -> Self {
        Self {
            hold,
            reader: StreamReader::new(),
            boundaries: Boundaries::default(),
            buffer: BytesMut::new(),
            released: 0,
            framed: 0,
            share,
            is_flowing: false,
            is_answered: false,
            has_new_content: false,
            has_data: false,
            first_data: None,
        }
    }

    /// Takes the next bytes. What was released before a break stays released.
    pub(in crate::proxy) fn feed(&mut self, chunk: &[u8]) -> Result<(), Break> {
        self.buffer.extend_from_slice(chunk);
        while let Some(length) = self.boundaries.find(&self.buffer[self.framed..]) {
            self.read_frame(length)?;
        }
        if self.buffer.len() - self.framed > MAX_EVENT {
            return Err(Break::TooLarge(Excess::Event));
        }
        self.share.resize(self.buffer.len() - self.released).map_err(Break::TooLarge)
    }

    /// Ends the stream, and says what was wrong with it as an answer, if anything. An answer that is whole is
    /// released, except for a bad sample, which may yet be replaced.
    pub(in crate::proxy) fn end(&mut self) -> Result<Option<Failure>, Break> {
        self.read_last_frame()?;
        match self.reader.end() {
            Some(failure) if failure.is(Circumstance::BadSample) => Ok(Some(failure)),
            Some(failure) if !failure.is(Circumstance::Answered) => Err(Break::Failed(failure, None)),
            ending => {
                self.released = self.buffer.len();
                Ok(ending)
            }
        }
    }

    /// A frame without its blank line counts only if nothing else is missing from it, and it ends the answer.
    fn read_last_frame(&mut self) -> Result<(), Break> {
        let released = self.released;
        match Fields::of(&self.buffer[self.framed..]).map(|fields| fields.data) {
            Some(data) if data == "[DONE]" => {}
            // Without the blank line, some SDKs would never see it.
            Some(data) if serde_json::from_str::<IgnoredAny>(&data).is_ok() => self.buffer.extend_from_slice(b"\n\n"),
            Some(_) if !self.is_answered => {
                let cut = Failure::new(Kind::Network).with_reason("the stream stopped inside an event");
                return Err(Break::Failed(cut, None));
            }
            _ => self.buffer.truncate(self.framed),
        }
        self.read_frame(self.buffer.len() - self.framed)?;
        if !self.is_answered {
            self.released = released;
        }
        Ok(())
    }

    fn read_frame(&mut self, length: usize) -> Result<(), Break> {
        if length > MAX_EVENT {
            return Err(Break::TooLarge(Excess::Event));
        }
        if let Some(Fields { event, data }) = Fields::of(&self.buffer[self.framed..][..length]) {
            match self.reader.read(event.as_deref(), &data) {
                Event::KeepAlive => {}
                Event::Framing if !self.has_data => (self.has_data, self.first_data) = (true, Some(data)),
                Event::Framing => {}
                Event::ToolCallPart => self.note_content(self.hold == Hold::Opening),
                Event::Finished => {
                    self.note_content(true);
                    self.is_answered = true;
                }
                Event::Error(failure) if failure.is(Circumstance::BadSample) => self.is_answered = true,
                Event::Error(failure) => return Err(Break::Failed(failure, Some(data))),
                // Content, which may follow tool calls that are whole.
                _ => self.note_content(self.hold != Hold::Everything),
            }
        }
        self.framed += length;
        if self.is_flowing {
            self.released = self.framed;
        }
        Ok(())
    }

    fn note_content(&mut self, flows: bool) {
        // Another choice may begin after all before it have finished.
        (self.has_new_content, self.is_flowing, self.is_answered) = (true, flows, false);
    }

    /// The bytes that the client may now see.
    pub(in crate::proxy) fn take_released(&mut self) -> Option<Bytes> {
        let length = std::mem::take(&mut self.released);
        self.framed = self.framed.saturating_sub(length);
        let released = (length > 0).then(|| self.buffer.split_to(length).freeze());
        // Otherwise a stream would keep, for the rest of its life, room for the most that it ever held.
        if self.buffer.is_empty() {
            self.buffer = BytesMut::new();
        }
        released
    }

    /// Whether content has come since the last time of asking.
    pub(in crate::proxy) fn take_progress(&mut self) -> bool {
        std::mem::take(&mut self.has_new_content)
    }

    /// The data of the event that opened the stream, once.
    pub(in crate::proxy) fn take_opening(&mut self) -> Option<String> {
        self.first_data.take()
    }

    /// All that was never released.
    pub(in crate::proxy) fn into_held(self) -> Bytes {
        self.share.attach(self.buffer)
    }

    pub(in crate::proxy) fn is_answered(&self) -> bool {
        self.is_answered
    }

    pub(in crate::proxy) fn usage(&self) -> Option<Usage> {
        self.reader.usage()
    }
}
