//! Reads a model's stream one event at a time.

use std::collections::BTreeMap;

use super::answer::{Answer, unless_any_is_good};
use super::{anthropic, gemini, openai, rules};
use crate::failure::Circumstance;
use crate::{Failure, Kind, Usage};

/// More choices than any provider allows; it bounds what a broken stream can make us keep.
const MAX_CHOICES: u64 = 1024;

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
/// It knows the format by the events' shape, since providers serve one another's.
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
    saw_content: bool,
    error: Option<Failure>,
}

/// What a dialect makes of one event.
pub(super) enum Piece {
    KeepAlive,
    Framing,
    Content,
    ToolCall,
    Error(Failure),
}

/// What a dialect has learnt from the events so far.
#[derive(Debug, Default)]
pub(super) struct Progress {
    /// The stream is in a format that has an ending, so closing without it is a cut.
    pub(super) expects_end: bool,
    /// That ending is an event of its own, for which `[DONE]` cannot stand in.
    pub(super) needs_closing_event: bool,
    /// Its closing event has come.
    pub(super) closed: bool,
    choices: BTreeMap<u64, ChoiceProgress>,
    usage: Option<Usage>,
}

/// One of the answers in a stream. Most streams have only one.
#[derive(Debug, Default)]
pub(super) struct ChoiceProgress {
    pub(super) finished: bool,
    pub(super) ending: Option<Failure>,
    /// The tool calls that have begun and not ended.
    pub(super) open_calls: usize,
    /// The arguments of the latest tool call, in a format that marks no call's end.
    pub(super) arguments: String,
}

impl Progress {
    pub(super) fn choice(&mut self, index: u64) -> &mut ChoiceProgress {
        self.expects_end = true;
        self.choices.entry(index.min(MAX_CHOICES)).or_default()
    }

    pub(super) fn choices(&self) -> impl Iterator<Item = &ChoiceProgress> {
        self.choices.values()
    }

    /// Counts only grow, and a later event may leave out what an earlier one gave.
    pub(super) fn count(&mut self, usage: Option<Usage>) {
        let Some(new) = usage else { return };
        let old = self.usage.unwrap_or_default();
        let usage = Usage::new(old.input_tokens.max(new.input_tokens), old.output_tokens.max(new.output_tokens));
        self.usage = Some(usage.with_cached(old.cached_input_tokens.max(new.cached_input_tokens)));
    }

    fn is_finished(&self) -> bool {
        self.closed || (!self.choices.is_empty() && self.choices().all(|choice| choice.finished))
    }

    fn ending(&self) -> Option<Failure> {
        unless_any_is_good(self.choices().map(|choice| choice.ending.clone()))
    }
}

impl ChoiceProgress {
    pub(super) fn finish(&mut self, reason: &str) {
        self.finished = true;
        self.open_calls = 0;
        self.ending = rules::finish_reason(reason).or(self.ending.take());
    }
}

impl StreamReader {
    /// A reader for one stream.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the next event, given its SSE `event` name and `data`.
    pub fn read(&mut self, name: Option<&str>, data: &str) -> Event {
        let was_answered = self.is_finished() && self.progress.ending().is_some();
        let piece = self.piece(name, data.trim());
        self.saw_content |= matches!(piece, Piece::Content | Piece::ToolCall);
        match piece {
            Piece::KeepAlive => Event::KeepAlive,
            // OpenRouter follows a finish for length with an error that only repeats it.
            Piece::Error(_) if was_answered => Event::Finished,
            Piece::Error(failure) => self.fail(failure),
            _ if self.progress.is_finished() => match self.progress.ending() {
                Some(failure) if !failure.is(Circumstance::Answered) => self.fail(failure),
                _ => Event::Finished,
            },
            Piece::Framing => Event::Framing,
            Piece::Content if !self.in_tool_calls => Event::Content,
            Piece::Content if self.progress.choices().all(|choice| choice.open_calls == 0) => {
                self.in_tool_calls = false;
                Event::ToolCallsWhole
            }
            Piece::Content | Piece::ToolCall => {
                self.in_tool_calls = true;
                Event::ToolCallPart
            }
        }
    }

    /// Whether the answer is whole.
    pub fn is_finished(&self) -> bool {
        self.error.is_none() && self.progress.is_finished()
    }

    /// The tokens used so far, if the stream has said.
    pub fn usage(&self) -> Option<Usage> {
        self.progress.usage
    }

    /// How the call went, if the stream ends here; `None` for a success.
    ///
    /// A stream that stops before its closing event is a [`Kind::Network`] failure.
    pub fn end(&self) -> Option<Failure> {
        match &self.error {
            Some(error) => Some(error.clone()),
            None if self.progress.is_finished() => self.progress.ending(),
            None => (self.progress.expects_end || !self.saw_content).then(cut_short),
        }
    }

    fn fail(&mut self, failure: Failure) -> Event {
        Event::Error(self.error.get_or_insert(failure).clone())
    }

    fn piece(&mut self, name: Option<&str>, data: &str) -> Piece {
        match (name, data) {
            (Some("error"), _) => return Piece::Error(rules::classify_error(data.as_bytes())),
            (Some("ping" | "keepalive"), _) | (_, "") => return Piece::KeepAlive,
            (_, "[DONE]") if !self.saw_content && !self.progress.is_finished() => return Piece::Error(cut_short()),
            (_, "[DONE]") => return openai::read_done(&mut self.progress),
            _ if !data.starts_with('{') => return Piece::Content,
            _ => {}
        }
        let event: Answer<'_> = match serde_json::from_str(data) {
            Ok(event) => event,
            Err(error) if error.is_eof() => return Piece::Error(cut_short()),
            Err(_) => return Piece::Content,
        };
        self.progress.count(event.usage());
        if let Some(failure) = event.error(data.as_bytes()) {
            return Piece::Error(failure);
        }
        if event.jsonrpc.is_present() {
            self.progress.expects_end = true;
            self.progress.closed |= event.has_result();
            return Piece::Content;
        }
        let kind = Some(event.kind.name()).filter(|kind| !kind.is_empty()).or(name).unwrap_or("");
        if matches!(kind, "ping" | "keepalive") {
            return Piece::KeepAlive;
        }
        let progress = &mut self.progress;
        openai::read_event(kind, &event, progress)
            .or_else(|| anthropic::read_event(kind, &event, progress))
            .or_else(|| gemini::read_event(&event, progress))
            .unwrap_or(Piece::Content)
    }
}

pub(super) fn cut_short() -> Failure {
    Failure::new(Kind::Network).with_reason("the answer stopped before its end")
}
