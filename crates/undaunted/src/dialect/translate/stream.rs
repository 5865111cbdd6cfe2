//! Brings an answer back into the client's API, whole or event by event.

use crate::dialect::conversation::Format;
use crate::dialect::conversation::answer::{Answer, Stop};
use crate::dialect::conversation::events::{Events, Position};
use crate::dialect::json::{Json, Out};
use crate::dialect::rules::{classify_error, cut_short, no_answer};
use crate::dialect::sse::{Boundaries, Fields};
use crate::{Failure, Kind, Usage};

/// Why a stream cannot be translated any further.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Broken {
    /// What went wrong.
    pub failure: Failure,
    /// The target's own error, if it sent one.
    pub error: Option<String>,
}

/// Translates one answer. How its input is split changes nothing, and it holds back nothing that it could send.
pub struct Translator {
    client: &'static Format,
    target: &'static Format,
    pub(super) answer: Answer,
    pub(super) position: Position,
    events: Events,
    boundaries: Boundaries,
    unread: Vec<u8>,
    has_read: bool,
}

impl Translator {
    pub(super) fn new(client: &'static Format, target: &'static Format, answer: Answer) -> Self {
        let (position, events, boundaries, unread) = Default::default();
        Self { client, target, answer, position, events, boundaries, unread, has_read: false }
    }

    /// Reads an answer that came whole.
    pub fn read_whole(&mut self, body: &[u8]) -> Result<(), Failure> {
        let document = Json::parse_object(body).ok_or_else(no_answer)?;
        self.read(document, self.target.read_answer).map_err(|broken| broken.failure)?;
        self.answer.stop.get_or_insert(Stop::Finished);
        self.close().map_err(|broken| broken.failure)
    }

    /// The answer so far, as one document of the client's API.
    pub fn whole(&self) -> Result<Vec<u8>, Failure> {
        let mut out = Out::default();
        (self.client.write_answer)(&self.answer, &mut out)?;
        Ok(out.0.into_bytes())
    }

    /// Takes the next bytes of a stream.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<(), Broken> {
        let mut unread = std::mem::take(&mut self.unread);
        unread.extend_from_slice(bytes);
        let mut start = 0;
        while let Some(length) = self.boundaries.find(&unread[start..]) {
            self.read_frame(&unread[start..start + length])?;
            start += length;
        }
        unread.drain(..start);
        self.unread = unread;
        Ok(())
    }

    /// Ends the stream, however it stopped. That is no error if the answer had finished.
    pub fn end(&mut self) -> Result<(), Broken> {
        let unread = std::mem::take(&mut self.unread);
        if Fields::of(&unread).is_some_and(|last| last.data == "[DONE]" || Json::parse(last.data.as_bytes()).is_some())
        {
            self.read_frame(&unread)?;
        }
        if self.answer.stop.is_some() { self.close() } else { Err(cut_short().into()) }
    }

    /// The events that the client may now be sent.
    pub fn take_events(&mut self) -> Vec<u8> {
        self.write_steps();
        std::mem::take(&mut self.events.out.0).into_bytes()
    }

    /// Whether the answer has had its last event.
    pub fn is_over(&self) -> bool {
        self.answer.is_over
    }

    /// Whether the model is reasoning, of which the client may see nothing.
    pub fn is_thinking(&self) -> bool {
        self.answer.is_thinking
    }

    /// The tokens that the target has reported.
    pub fn usage(&self) -> Option<Usage> {
        let tokens = self.answer.tokens;
        (tokens.total() > 0).then(|| Usage::new(tokens.input, tokens.output).with_cached(tokens.cache_read))
    }

    /// About how many bytes it holds.
    pub fn held_len(&self) -> usize {
        self.unread.len() + self.answer.blocks.iter().map(|block| size_of_val(block) + block.text.len()).sum::<usize>()
    }

    fn read_frame(&mut self, frame: &[u8]) -> Result<(), Broken> {
        let Some(Fields { event, data, .. }) = Fields::of(frame).filter(|_| !self.answer.is_over) else {
            return Ok(());
        };
        match Json::parse_object(data.as_bytes()) {
            _ if event == Some("error") => return Err(reported(&data)),
            Some(document) => self.read(document, self.target.read_event)?,
            // Some servers never give a finish reason, and some gateways add this to a stream that was cut.
            None if data.trim() == "[DONE]" => {
                let is_whole =
                    self.answer.calls().all(|(_, call)| !call.text.is_empty() && call.arguments_object().is_some());
                if is_whole && !self.answer.blocks.is_empty() && !self.target.has_closing_event {
                    self.answer.stop.get_or_insert(Stop::Finished);
                }
                self.end()?;
            }
            None if data.trim_start().starts_with('{') => return Err(cut_short().into()),
            None => return Ok(()),
        }
        self.has_read = true;
        self.write_steps();
        Ok(())
    }

    fn read(
        &mut self,
        document: Json<'_>,
        read: fn(Json<'_>, &mut Answer) -> Result<(), Failure>,
    ) -> Result<(), Broken> {
        let [kind, error] = document.fields(["type", "error"]);
        if error.is_filled() || matches!(kind.name(), "error" | "response.failed") {
            return Err(reported(document.raw()));
        }
        read(document, &mut self.answer)?;
        if self.answer.is_over { self.close() } else { self.check_joint() }
    }

    fn check_joint(&self) -> Result<(), Broken> {
        let failure =
            || Failure::new(Kind::Other).with_reason("the continuation began the answer again in other words");
        if self.answer.has_restarted { Err(failure().into()) } else { Ok(()) }
    }

    fn close(&mut self) -> Result<(), Broken> {
        (self.answer.is_over, self.has_read) = (true, true);
        self.answer.end_overlap();
        self.check_joint()
    }

    fn write_steps(&mut self) {
        if self.has_read && !self.answer.has_restarted {
            let Self { client, answer, position, events, .. } = self;
            events.sequence = events.sequence.max(position.sequence);
            position.advance(answer, |step| (client.write_step)(answer, step, events));
        }
    }
}

fn reported(error: &str) -> Broken {
    Broken { failure: classify_error(error.as_bytes()), error: Some(error.to_owned()) }
}

impl From<Failure> for Broken {
    fn from(failure: Failure) -> Self {
        Self { failure, error: None }
    }
}
