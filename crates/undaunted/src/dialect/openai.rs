//! OpenAI's Chat Completions and Responses.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::answer::Answer;
use super::json::{Field, Typed};
use super::rules;
use super::stream::{Piece, Progress, cut_short};
use crate::Failure;

/// A choice of a chat completion, or of one chunk of it.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(super) struct Choice<'a> {
    index: Option<u64>,
    message: Option<Message<'a>>,
    delta: Option<Message<'a>>,
    text: Field<'a>,
    finish_reason: Field<'a>,
    pub(super) error: Field<'a>,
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
    tool_calls: Field<'a>,
    function_call: Field<'a>,
}

#[derive(Deserialize)]
struct ToolCall {
    function: Option<Function>,
}

#[derive(Deserialize)]
struct Function {
    name: Option<String>,
    arguments: Option<String>,
}

impl Choice<'_> {
    pub(super) fn ending(&self) -> Option<Failure> {
        let refused = self.message.as_ref().is_some_and(|message| message.refusal.is_filled());
        rules::finish_reason(self.finish_reason.name()).or_else(|| refused.then(rules::refusal))
    }
}

impl Message<'_> {
    fn has_content(&self) -> bool {
        let reasoning = [self.reasoning, self.reasoning_content, self.reasoning_details];
        [self.content, self.refusal, self.audio, self.images].into_iter().chain(reasoning).any(Field::is_filled)
    }

    fn functions(&self) -> impl Iterator<Item = Function> {
        let calls: Vec<ToolCall> = self.tool_calls.parse().unwrap_or_default();
        calls.into_iter().filter_map(|call| call.function).chain(self.function_call.parse())
    }
}

/// How a Response ended, if it was cut or refused.
pub(super) fn response_ending(incomplete_details: Field<'_>, output: Field<'_>) -> Option<Failure> {
    #[derive(Deserialize)]
    struct Details<'a> {
        reason: &'a str,
    }
    #[derive(Deserialize)]
    struct Item<'a> {
        #[serde(borrow)]
        content: Option<Vec<Typed<'a>>>,
    }
    if let Some(Details { reason }) = incomplete_details.parse() {
        return rules::finish_reason(reason);
    }
    // The search spares nearly every answer a second pass.
    let items: Vec<Item<'_>> = output.json().contains("\"refusal\"").then(|| output.parse())??;
    items
        .iter()
        .flat_map(|item| item.content.iter().flatten())
        .any(|part| part.kind.name() == "refusal")
        .then(rules::refusal)
}

/// Reads an event of either API; `None` if it is of neither.
pub(super) fn read_event(kind: &str, event: &Answer<'_>, progress: &mut Progress) -> Option<Piece> {
    match &event.choices {
        Some(choices) => Some(read_chunk(choices, progress)),
        None => Some(read_response_event(kind.strip_prefix("response.")?, event, progress)),
    }
}

fn read_chunk(choices: &[Choice<'_>], progress: &mut Progress) -> Piece {
    progress.expects_end = true;
    let (mut content, mut tool_call) = (false, false);
    for choice in choices {
        let state = progress.choice(choice.index.unwrap_or(0));
        content |= choice.text.is_filled();
        if let Some(delta) = &choice.delta {
            content |= delta.has_content();
            if delta.refusal.is_filled() {
                state.ending.get_or_insert_with(rules::refusal);
            }
            if delta.tool_calls.is_filled() || delta.function_call.is_filled() {
                tool_call = true;
                state.open_calls = 1;
            }
            for function in delta.functions() {
                if function.name.is_some_and(|name| !name.is_empty()) {
                    state.arguments.clear();
                }
                state.arguments.extend(function.arguments);
            }
        }
        if choice.finish_reason.is_filled() {
            state.finish(choice.finish_reason.name());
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
pub(super) fn read_done(progress: &mut Progress) -> Piece {
    let is_whole = |arguments| serde_json::from_str::<IgnoredAny>(arguments).is_ok();
    if progress.choices().any(|choice| choice.open_calls > 0 && !is_whole(&choice.arguments)) {
        return Piece::Error(cut_short());
    }
    progress.closed |= !progress.needs_closing_event;
    Piece::Framing
}

fn read_response_event(kind: &str, event: &Answer<'_>, progress: &mut Progress) -> Piece {
    progress.needs_closing_event = true;
    let state = progress.choice(0);
    let is_for_the_client = || {
        let item: Typed<'_> = event.item.parse().unwrap_or_default();
        CLIENT_CALLS.contains(&item.kind.name())
    };
    match kind {
        "completed" | "incomplete" | "failed" => {
            let json = event.response.json().as_bytes();
            let reading = event.response.parse::<Answer<'_>>().map(|answer| answer.read(json)).unwrap_or_default();
            state.finish("");
            state.ending = reading.failure.or_else(|| (kind == "failed").then(|| rules::classify_error(json)));
            progress.count(reading.usage);
            Piece::Framing
        }
        "output_item.added" if is_for_the_client() => {
            state.open_calls += 1;
            Piece::ToolCall
        }
        "output_item.done" if is_for_the_client() => {
            state.open_calls = state.open_calls.saturating_sub(1);
            Piece::ToolCall
        }
        _ if kind.starts_with("function_call_arguments.") || kind.starts_with("custom_tool_call_input.") => {
            Piece::ToolCall
        }
        "created" | "queued" | "in_progress" => Piece::Framing,
        _ if kind.ends_with(".added") || kind.ends_with(".done") || event.delta.json() == "\"\"" => Piece::Framing,
        _ => Piece::Content,
    }
}

/// The Responses items that ask the client to act. The provider runs the other tools itself.
const CLIENT_CALLS: &[&str] = &[
    "function_call",
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
    "mcp_approval_request",
];
