//! The answers of Chat Completions and of the older Completions, whole or in chunks.

use serde::Deserialize;

use crate::Failure;
use crate::dialect::json::{Field, Objects};
use crate::dialect::progress::{Piece, Progress};
use crate::dialect::rules;

/// A choice of a completion, or of one chunk of it.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(crate) struct Choice<'a> {
    index: Option<u64>,
    message: Option<Message<'a>>,
    delta: Option<Message<'a>>,
    text: Field<'a>,
    pub(crate) finish_reason: Field<'a>,
    pub(crate) error: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Message<'a> {
    content: Field<'a>,
    refusal: Field<'a>,
    audio: Field<'a>,
    images: Field<'a>,
    reasoning: Field<'a>,
    reasoning_content: Field<'a>,
    reasoning_details: Field<'a>,
    tool_calls: Objects<ToolCall<'a>>,
    function_call: Option<Function<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct ToolCall<'a> {
    index: Option<u64>,
    function: Option<Function<'a>>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Function<'a> {
    name: Field<'a>,
    arguments: Field<'a>,
}

impl<'a> Choice<'a> {
    fn said(&self) -> Option<&Message<'a>> {
        self.delta.as_ref().or(self.message.as_ref())
    }

    pub(crate) fn ending(&self) -> Option<Failure> {
        let refused = self.message.as_ref().is_some_and(|message| message.refusal.is_filled());
        rules::finish_reason(self.finish_reason.name()).or_else(|| refused.then(rules::refusal))
    }

    /// What is wrong with a whole choice that finished as it should.
    pub(crate) fn flaw(&self) -> Option<Failure> {
        match self.message.as_ref().or(self.delta.as_ref()) {
            Some(message) => {
                let is_malformed = message.calls().any(|(_, call)| !rules::holds_usable_arguments(call.arguments));
                rules::flaw(!message.has_answer(), is_malformed)
            }
            // A bare completion may rightly be empty, as when there is no code to suggest.
            None => (!self.text.is_present()).then(rules::no_answer),
        }
    }
}

impl<'a> Message<'a> {
    fn outputs(&self) -> impl Iterator<Item = Field<'a>> {
        [self.content, self.refusal, self.audio, self.images].into_iter()
    }

    fn has_answer(&self) -> bool {
        self.outputs().any(Field::has_substance) || self.calls().next().is_some()
    }

    fn has_content(&self) -> bool {
        self.outputs().chain([self.reasoning, self.reasoning_content, self.reasoning_details]).any(Field::is_filled)
    }

    /// Each call's index, and its function. A custom tool's call has none.
    fn calls(&self) -> impl Iterator<Item = (u64, Function<'a>)> {
        let calls = self.tool_calls.iter().zip(0..);
        let older = self.function_call.filter(|call| call.name.is_filled() || call.arguments.is_filled());
        calls
            .map(|(call, place)| (call.index.unwrap_or(place), call.function.unwrap_or_default()))
            .chain(older.map(|function| (0, function)))
    }
}

pub(crate) fn read_chunk(choices: &Objects<Choice<'_>>, progress: &mut Progress) -> Piece {
    progress.expects_end = true;
    let (mut content, mut tool_call) = (false, false);
    for choice in choices.iter() {
        let index = choice.index.unwrap_or(0);
        let state = progress.choice(index);
        content |= choice.text.is_filled();
        if let Some(delta) = choice.said() {
            content |= delta.has_content();
            if delta.refusal.is_filled() {
                state.ending.get_or_insert_with(rules::refusal);
            }
            for (call, function) in delta.calls() {
                tool_call = true;
                progress.open_call(index);
                // Some servers give the arguments as an object, not as its text.
                let fragment = function.arguments.parse().unwrap_or_else(|| function.arguments.json().to_owned());
                progress.arguments.extend((index, call), function.name.is_filled(), &fragment);
            }
        }
        progress.has_answer =
            progress.has_answer || choice.said().map_or(choice.text.is_present(), Message::has_answer);
        if choice.finish_reason.is_filled() && choice.finish_reason.name() != "null" {
            progress.finish(index, choice.finish_reason.name());
        }
    }
    match (tool_call, content) {
        (true, _) => Piece::ToolCall,
        (false, true) => Piece::Content,
        (false, false) => Piece::Framing,
    }
}

/// Reads `[DONE]`. Some servers never give a finish reason, and some gateways add `[DONE]` to a
/// stream that was cut, so an open tool call is judged by whether its arguments are whole.
pub(crate) fn read_done(progress: &mut Progress) -> Piece {
    if progress.has_open_calls() && (progress.arguments.are_cut() || progress.arguments.are_awaited()) {
        return Piece::Error(rules::cut_short());
    }
    progress.closed |= progress.is_finished() || !progress.needs_own_ending;
    Piece::Framing
}
