//! The answers of `generateContent`, whole or in chunks.

use serde::Deserialize;

use crate::Failure;
use crate::dialect::json::{Field, Objects};
use crate::dialect::progress::{Piece, Progress};
use crate::dialect::rules;

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a", rename_all = "camelCase")]
pub(crate) struct Candidate<'a> {
    index: Option<u64>,
    content: Objects<Content<'a>>,
    pub(crate) finish_reason: Field<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Content<'a> {
    parts: Objects<Part<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a", rename_all = "camelCase")]
struct Part<'a> {
    text: Field<'a>,
    thought: Field<'a>,
    function_call: Option<FunctionCall>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FunctionCall {
    /// Set while Vertex streams a call's arguments in pieces.
    will_continue: Option<bool>,
}

impl<'a> Candidate<'a> {
    fn parts(&self) -> impl Iterator<Item = &Part<'a>> {
        self.content.iter().flat_map(|content| content.parts.iter())
    }

    /// What is wrong with a whole candidate that finished as it should.
    pub(crate) fn flaw(&self) -> Option<Failure> {
        rules::flaw(!self.parts().any(Part::is_answer), false)
    }
}

impl Part<'_> {
    fn is_answer(&self) -> bool {
        self.function_call.is_some()
            || (!self.thought.is_filled() && (!self.text.is_present() || self.text.has_substance()))
    }
}

pub(crate) fn blocked_prompt(feedback: Field<'_>) -> Option<Failure> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Feedback<'a> {
        block_reason: &'a str,
    }
    let Feedback { block_reason } = feedback.parse()?;
    (!block_reason.ends_with("UNSPECIFIED")).then(rules::blocked_prompt)
}

pub(crate) fn read_chunk(candidates: &Objects<Candidate<'_>>, feedback: Field<'_>, progress: &mut Progress) -> Piece {
    progress.expects_end = true;
    if let Some(blocked) = blocked_prompt(feedback) {
        progress.choice(0).ending = Some(blocked);
        progress.finish(0, "");
        return Piece::Framing;
    }
    let mut piece = Piece::Framing;
    for candidate in candidates.iter() {
        let index = candidate.index.unwrap_or(0);
        progress.choice(index);
        for part in candidate.parts() {
            progress.has_answer |= part.is_answer();
            if let Some(call) = &part.function_call {
                progress.choice(index).open_calls = (call.will_continue == Some(true)).into();
                piece = Piece::ToolCall;
            } else if part.text.json() != "\"\"" && matches!(piece, Piece::Framing) {
                piece = Piece::Content;
            }
        }
        if !matches!(candidate.finish_reason.name(), "" | "FINISH_REASON_UNSPECIFIED") {
            progress.finish(index, candidate.finish_reason.name());
        }
    }
    piece
}
