//! Gemini's `generateContent`.

use serde::Deserialize;

use super::answer::Answer;
use super::json::Field;
use super::rules;
use super::stream::{Piece, Progress};
use crate::Failure;

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a", rename_all = "camelCase")]
pub(super) struct Candidate<'a> {
    index: Option<u64>,
    content: Field<'a>,
    pub(super) finish_reason: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Content<'a> {
    parts: Vec<Part<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a", rename_all = "camelCase")]
struct Part<'a> {
    text: Field<'a>,
    function_call: Option<FunctionCall>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FunctionCall {
    /// Set while Vertex streams a call's arguments in pieces.
    will_continue: bool,
}

pub(super) fn blocked_prompt(feedback: Field<'_>) -> Option<Failure> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Feedback<'a> {
        block_reason: &'a str,
    }
    let Feedback { block_reason } = feedback.parse()?;
    (!block_reason.ends_with("UNSPECIFIED")).then(rules::blocked_prompt)
}

/// Reads a chunk of a stream; `None` if it is not one of Gemini's.
pub(super) fn read_event(event: &Answer<'_>, progress: &mut Progress) -> Option<Piece> {
    if let Some(blocked) = blocked_prompt(event.prompt_feedback) {
        let state = progress.choice(0);
        state.finish("");
        state.ending = Some(blocked);
        return Some(Piece::Framing);
    }
    if event.candidates.is_none() && !event.prompt_feedback.is_present() && !event.usage_metadata.is_present() {
        return None;
    }
    progress.expects_end = true;
    let mut piece = Piece::Framing;
    for candidate in event.candidates.iter().flatten() {
        let state = progress.choice(candidate.index.unwrap_or(0));
        for part in candidate.content.parse::<Content<'_>>().unwrap_or_default().parts {
            if let Some(call) = part.function_call {
                state.open_calls = call.will_continue.into();
                piece = Piece::ToolCall;
            } else if part.text.json() != "\"\"" && matches!(piece, Piece::Framing) {
                piece = Piece::Content;
            }
        }
        if !matches!(candidate.finish_reason.name(), "" | "FINISH_REASON_UNSPECIFIED") {
            state.finish(candidate.finish_reason.name());
        }
    }
    Some(piece)
}
