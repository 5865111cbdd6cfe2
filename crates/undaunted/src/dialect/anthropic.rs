//! Anthropic's Messages.

use serde::Deserialize;

use super::answer::Answer;
use super::json::{Field, Typed};
use super::rules;
use super::stream::{Piece, Progress};

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Delta<'a> {
    #[serde(rename = "type")]
    kind: Field<'a>,
    #[serde(alias = "thinking")]
    text: Field<'a>,
    stop_reason: Field<'a>,
}

/// Reads an event of a stream; `None` if it is not one of Anthropic's.
pub(super) fn read_event(kind: &str, event: &Answer<'_>, progress: &mut Progress) -> Option<Piece> {
    if !kind.starts_with("message_") && !kind.starts_with("content_block_") {
        return None;
    }
    progress.needs_closing_event = true;
    progress.count(event.message.parse::<Answer<'_>>().and_then(|message| message.usage()));
    let state = progress.choice(0);
    let delta: Delta<'_> = event.delta.parse().unwrap_or_default();
    Some(match kind {
        "content_block_start" => match event.item.parse::<Typed<'_>>().unwrap_or_default().kind.name() {
            "tool_use" => {
                state.open_calls = 1;
                Piece::ToolCall
            }
            "text" | "thinking" | "redacted_thinking" => Piece::Framing,
            _ => Piece::Content,
        },
        "content_block_delta" if state.open_calls > 0 => Piece::ToolCall,
        "content_block_delta" if delta.kind.name() == "signature_delta" || delta.text.json() == "\"\"" => {
            Piece::Framing
        }
        "content_block_delta" => Piece::Content,
        // Blocks do not overlap, so this ends the open call if there is one.
        "content_block_stop" if state.open_calls > 0 => {
            state.open_calls = 0;
            Piece::ToolCall
        }
        "message_delta" => {
            state.ending = rules::finish_reason(delta.stop_reason.name()).or(state.ending.take());
            Piece::Framing
        }
        "message_stop" => {
            state.finish("");
            Piece::Framing
        }
        _ => Piece::Framing,
    })
}
