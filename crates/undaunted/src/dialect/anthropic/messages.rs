//! The answers of the Messages API, whole or as events.

use serde::Deserialize;

use crate::Failure;
use crate::dialect::json::{Field, Objects};
use crate::dialect::progress::{Piece, Progress};
use crate::dialect::{rules, tokens};

/// A block of a message's `content`.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
pub(crate) struct Block<'a> {
    #[serde(rename = "type")]
    kind: Field<'a>,
    text: Field<'a>,
    input: Field<'a>,
}

/// The message with which a stream opens.
#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Opening<'a> {
    content: Objects<Block<'a>>,
    usage: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Delta<'a> {
    #[serde(rename = "type")]
    kind: Field<'a>,
    text: Field<'a>,
    thinking: Field<'a>,
    partial_json: Field<'a>,
    stop_reason: Field<'a>,
    stop_details: Field<'a>,
}

impl Block<'_> {
    fn is_thinking(&self) -> bool {
        matches!(self.kind.name(), "thinking" | "redacted_thinking")
    }

    fn is_answer(&self) -> bool {
        if self.kind.name() == "text" { self.text.has_substance() } else { !self.is_thinking() }
    }
}

/// The stop reason to go by. A caller that was given a token to go on from a timeout must get what came so far.
pub(crate) fn stop_reason<'a>(reason: Field<'a>, details: Field<'_>) -> &'a str {
    let can_resume = || details.parse::<serde_json::Value>().is_some_and(|it| it["resumption"]["token"].is_string());
    if reason.name() == "server_timeout" && can_resume() { "continuation" } else { reason.name() }
}

/// What is wrong with a whole message that finished as it should.
pub(crate) fn flaw(content: &Objects<Block<'_>>, stop_reason: &str) -> Option<Failure> {
    if !content.is_list() && !content.has_text() {
        return Some(rules::no_answer());
    }
    let has_answer = content.has_text() || content.iter().any(Block::is_answer);
    let is_malformed = content.iter().any(|block| !rules::holds_usable_arguments(block.input));
    rules::flaw(!has_answer && !rules::explains_emptiness(stop_reason), is_malformed)
}

/// Whether an event of this type is one of Anthropic's.
pub(crate) fn is_event(kind: &str) -> bool {
    kind.starts_with("message_") || kind.starts_with("content_block_")
}

pub(crate) fn read_event(kind: &str, [message, block, delta]: [Field<'_>; 3], progress: &mut Progress) -> Piece {
    progress.needs_own_ending = true;
    let is_in_call = progress.choice(0).open_calls > 0;
    let delta: Delta<'_> = delta.parse().unwrap_or_default();
    match kind {
        "message_start" => {
            let opening: Opening<'_> = message.parse().unwrap_or_default();
            progress.count(tokens::usage(opening.usage));
            progress.has_answer |= opening.content.iter().any(Block::is_answer);
        }
        "content_block_start" => return open_block(&block.parse().unwrap_or_default(), progress),
        "content_block_delta" if is_in_call => {
            progress.arguments.extend((0, 0), false, &delta.partial_json.parse::<String>().unwrap_or_default());
            return Piece::ToolCall;
        }
        "content_block_delta" => {
            progress.has_answer = progress.has_answer || delta.text.has_substance();
            let is_blank = [delta.text, delta.thinking].iter().any(|text| text.json() == "\"\"");
            if !is_blank && delta.kind.name() != "signature_delta" {
                return Piece::Content;
            }
        }
        // Blocks do not overlap, so this ends the open call if there is one.
        "content_block_stop" if is_in_call => {
            progress.choice(0).open_calls = 0;
            return Piece::ToolCall;
        }
        "content_block_stop" => progress.is_thinking = false,
        "message_delta" if delta.stop_reason.is_filled() => {
            progress.finish(0, stop_reason(delta.stop_reason, delta.stop_details));
        }
        "message_stop" => {
            progress.finish(0, "");
            progress.closed = true;
        }
        _ => {}
    }
    Piece::Framing
}

fn open_block(block: &Block<'_>, progress: &mut Progress) -> Piece {
    progress.is_thinking = block.is_thinking();
    progress.has_answer |= block.is_answer();
    if block.kind.name() == "tool_use" {
        progress.open_call(0);
        progress.arguments.extend((0, 0), true, "");
        Piece::ToolCall
    } else if block.is_answer() {
        Piece::Content
    } else {
        Piece::Framing
    }
}
