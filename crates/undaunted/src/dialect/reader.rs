//! Reads a model's stream one event at a time.

use super::chunk::Chunk;
use super::document::{Document, failure_in_unread, is_ping};
use super::openai::chat;
use super::progress::{Piece, Progress};
use super::rules::{self, cut_short};
use crate::failure::Circumstance;
use crate::{Failure, Usage};

/// What one event of a stream means to whoever relays it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A ping, which may be dropped and shows no progress.
    KeepAlive,
    /// Part of the answer's structure, with no content: an opening event, or a block's start or end.
    Framing,
    /// Text, reasoning, the progress of a tool that the provider runs, or an event that is not known.
    Content,
    /// Part of a tool call, or anything that came while one was open.
    ToolCallPart,
    /// Content that follows tool calls, all of which are whole.
    ToolCallsWhole,
    /// The answer is whole, tool calls included. The event may carry content, and usage may follow.
    Finished,
    /// The stream has failed.
    Error(Failure),
}

/// Follows one stream, and says what each event is and whether the stream ended as it should.
///
/// It knows the format by the events' shape, since providers serve one another's. To relay a stream,
/// use a [`Holder`](crate::stream::Holder), which adds what to hold back.
///
/// ```
/// use undaunted::dialect::{Event, StreamReader};
///
/// let mut reader = StreamReader::new();
/// assert_eq!(reader.read(None, r#"{"choices": [{"delta": {"content": "Hel"}}]}"#), Event::Content);
/// assert_eq!(reader.end().unwrap().kind, undaunted::Kind::Network);
/// ```
#[derive(Debug, Default)]
pub struct StreamReader {
    progress: Progress,
    in_tool_calls: bool,
    saw_tool_calls: bool,
    saw_content: bool,
    saw_unknown: bool,
    error: Option<Failure>,
}

impl StreamReader {
    /// A reader for one stream.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the next event, given its SSE `event` name and `data`.
    pub fn read(&mut self, name: Option<&str>, data: &str) -> Event {
        let piece = self.piece(name, data.trim());
        self.event(piece)
    }

    pub(crate) fn read_chunk(&mut self, chunk: &Chunk) -> Event {
        let piece = chunk.read(&mut self.progress);
        self.event(piece)
    }

    /// Whether the answer is whole.
    pub fn is_finished(&self) -> bool {
        self.error.is_none() && self.progress.is_finished()
    }

    /// The tokens used so far, if the stream has said.
    pub fn usage(&self) -> Option<Usage> {
        self.progress.usage()
    }

    /// How the call went, if the stream ends here; `None` for a success.
    ///
    /// A stream that stops before its closing event is a [`Kind::Network`](crate::Kind::Network) failure.
    pub fn end(&self) -> Option<Failure> {
        match &self.error {
            Some(error) => Some(error.clone()),
            None if self.progress.is_finished() => self.progress.ending().or_else(|| self.progress.flaw()),
            None => (!self.may_end_anywhere()).then(cut_short),
        }
    }

    /// As [`end`](Self::end), for a stream that had to hold a model's answer.
    pub(crate) fn end_of_answer(&self) -> Option<Failure> {
        self.end()
            .or_else(|| if self.progress.expects_end { self.progress.remark.clone() } else { Some(rules::no_answer()) })
    }

    /// Stands in for the finish reason of a server that never gives one, unless a tool call is plainly cut.
    pub(crate) fn assume_finished(&mut self) {
        if !self.progress.arguments.are_cut() {
            self.progress.finish(0, "");
        }
    }

    /// Whether an event that we know has brought content.
    pub(crate) fn has_content(&self) -> bool {
        self.saw_content
    }

    pub(crate) fn is_thinking(&self) -> bool {
        self.progress.is_thinking
    }

    /// Whether the event has come after which there are no others.
    pub(crate) fn is_closed(&self) -> bool {
        self.progress.closed
    }

    /// Whether another tool call may follow the finish reason, as it does from servers that give one after each.
    pub(crate) fn may_add_calls(&self) -> bool {
        self.saw_tool_calls && !self.progress.closed && self.progress.ending().is_none()
    }

    /// Whether the provider has ended the answer for a reason of its own, such as length.
    pub(crate) fn was_ended_early(&self) -> bool {
        self.is_finished() && self.progress.ending().is_some()
    }

    /// Whether the stream has sent something, in a format whose ending we do not know.
    fn may_end_anywhere(&self) -> bool {
        self.saw_unknown && !self.progress.expects_end
    }

    fn event(&mut self, piece: Piece) -> Event {
        self.saw_tool_calls |= matches!(piece, Piece::ToolCall);
        self.saw_content |= matches!(piece, Piece::Content | Piece::ToolCall);
        self.saw_unknown |= matches!(piece, Piece::Unknown);
        match piece {
            Piece::KeepAlive => Event::KeepAlive,
            // OpenRouter follows a finish for length with an error that only repeats it.
            Piece::Error(_) if self.was_ended_early() => Event::Finished,
            Piece::Error(failure) => self.fail(failure),
            _ if self.progress.is_finished() => match self.progress.ending() {
                Some(failure) if !failure.is(Circumstance::Answered) => self.fail(failure),
                _ => Event::Finished,
            },
            Piece::Framing => Event::Framing,
            Piece::Content | Piece::Unknown if !self.in_tool_calls => Event::Content,
            Piece::Content if !self.progress.has_open_calls() => {
                self.in_tool_calls = false;
                Event::ToolCallsWhole
            }
            Piece::Content | Piece::Unknown | Piece::ToolCall => {
                self.in_tool_calls = true;
                Event::ToolCallPart
            }
        }
    }

    fn fail(&mut self, failure: Failure) -> Event {
        Event::Error(self.error.get_or_insert(failure).clone())
    }

    fn piece(&mut self, name: Option<&str>, data: &str) -> Piece {
        match data {
            _ if name == Some("error") => return Piece::Error(rules::classify_error(data.as_bytes())),
            _ if data.is_empty() || name.is_some_and(is_ping) => return Piece::KeepAlive,
            "[DONE]" if self.saw_content || self.progress.is_finished() || self.may_end_anywhere() => {
                return chat::read_done(&mut self.progress);
            }
            "[DONE]" => return Piece::Error(cut_short()),
            _ if !data.starts_with('{') => return Piece::Unknown,
            _ => {}
        }
        match serde_json::from_str::<Document<'_>>(data) {
            Ok(event) => {
                self.progress.count(event.usage());
                event.error(data.as_bytes()).map_or_else(|| event.read_event(name, &mut self.progress), Piece::Error)
            }
            Err(error) if let Some(failure) = failure_in_unread(data.as_bytes(), &error) => Piece::Error(failure),
            // A client may make sense of what we cannot, such as Python's `-Infinity`, so it is taken for an answer.
            Err(_) if self.progress.expects_end || data.contains("\"choices\"") => {
                (self.progress.has_answer, self.progress.expects_end) = (true, true);
                Piece::Content
            }
            Err(_) => Piece::Unknown,
        }
    }
}
