//! The answers of the Responses API, whole or as events.

use serde::Deserialize;

use crate::Failure;
use crate::dialect::json::{Field, Objects};
use crate::dialect::progress::{Piece, Progress};
use crate::dialect::{rules, tokens};

/// The items that ask the client to act. The provider runs the other tools itself.
const CLIENT_CALLS: &[&str] = &[
    "function_call",
    "custom_tool_call",
    "computer_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
    "mcp_approval_request",
];

/// An item of a Response's `output`.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(crate) struct Item<'a> {
    #[serde(rename = "type")]
    kind: Field<'a>,
    content: Objects<Part<'a>>,
    arguments: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Part<'a> {
    #[serde(rename = "type")]
    kind: Field<'a>,
    text: Field<'a>,
}

/// The Response that the last event of a stream carries.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Response<'a> {
    status: Field<'a>,
    error: Field<'a>,
    output: Objects<Item<'a>>,
    incomplete_details: Field<'a>,
    usage: Field<'a>,
}

impl Item<'_> {
    fn is_answer(&self) -> bool {
        match self.kind.name() {
            "reasoning" => false,
            "message" => {
                self.content.has_text()
                    || self.content.iter().any(|part| !part.text.is_present() || part.text.has_substance())
            }
            _ => true,
        }
    }

    fn is_malformed(&self) -> bool {
        self.kind.name() == "function_call" && !rules::holds_usable_arguments(self.arguments)
    }
}

/// Why a Response is incomplete; empty if it is not.
pub(crate) fn incomplete_reason(details: Field<'_>) -> &str {
    #[derive(Deserialize)]
    struct Details<'a> {
        reason: &'a str,
    }
    details.parse().map_or("", |Details { reason }| reason)
}

pub(crate) fn refusal(output: &Objects<Item<'_>>) -> Option<Failure> {
    let mut parts = output.iter().flat_map(|item| item.content.iter());
    parts.any(|part| part.kind.name() == "refusal").then(rules::refusal)
}

/// What is wrong with a whole Response that gives no reason for ending early.
pub(crate) fn flaw(status: &str, output: &Objects<Item<'_>>) -> Option<Failure> {
    match status {
        "queued" | "in_progress" => None,
        "cancelled" => rules::finish_reason(status),
        _ if !output.is_list() => Some(rules::no_answer()),
        _ => rules::flaw(!output.iter().any(Item::is_answer), output.iter().any(Item::is_malformed)),
    }
}

/// Reads an event whose type is `response.` and then `kind`.
pub(crate) fn read_event(kind: &str, [response, item, delta]: [Field<'_>; 3], progress: &mut Progress) -> Piece {
    progress.needs_own_ending = true;
    progress.choice(0);
    match kind {
        "completed" | "incomplete" | "failed" | "cancelled" => read_ending(kind, response, progress),
        "output_item.added" => read_item(&item.parse().unwrap_or_default(), false, progress),
        "output_item.done" => read_item(&item.parse().unwrap_or_default(), true, progress),
        _ if kind.starts_with("function_call_arguments.") || kind.starts_with("custom_tool_call_input.") => {
            Piece::ToolCall
        }
        "created" | "queued" | "in_progress" => Piece::Framing,
        _ if kind.ends_with(".added") || kind.ends_with(".done") || delta.json() == "\"\"" => Piece::Framing,
        _ if kind.starts_with("reasoning") => Piece::Content,
        _ if kind.ends_with(".delta") => {
            progress.has_answer = progress.has_answer || delta.has_substance();
            progress.is_thinking = false;
            Piece::Content
        }
        // The progress of a tool that the provider runs.
        _ if kind.contains("_call.") || kind.starts_with("compaction.") => Piece::Content,
        _ => Piece::Unknown,
    }
}

fn read_item(item: &Item<'_>, is_done: bool, progress: &mut Progress) -> Piece {
    progress.is_thinking = !is_done && item.kind.name() == "reasoning";
    progress.has_answer |= item.is_answer();
    progress.arguments.note_whole(!(is_done && item.is_malformed()));
    if !CLIENT_CALLS.contains(&item.kind.name()) {
        return Piece::Framing;
    }
    let state = progress.choice(0);
    state.open_calls = if is_done { state.open_calls.saturating_sub(1) } else { state.open_calls + 1 };
    Piece::ToolCall
}

fn read_ending(kind: &str, json: Field<'_>, progress: &mut Progress) -> Piece {
    let response: Response<'_> = json.parse().unwrap_or_default();
    progress.count(tokens::usage(response.usage));
    progress.has_answer |= response.output.iter().any(Item::is_answer);
    progress.arguments.note_whole(!response.output.iter().any(Item::is_malformed));
    let is = |status| kind == status || response.status.name() == status;
    progress.choice(0).ending = if is("failed") || response.error.is_filled() {
        Some(rules::classify_error(json.json().as_bytes()))
    } else {
        refusal(&response.output)
    };
    progress.finish(0, if is("cancelled") { "cancelled" } else { incomplete_reason(response.incomplete_details) });
    progress.closed = true;
    Piece::Framing
}
