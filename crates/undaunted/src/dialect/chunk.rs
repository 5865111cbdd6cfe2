//! An answer that a framework has already parsed, told in terms that belong to no provider.

use serde::Deserialize;

use super::progress::{Piece, Progress};
use crate::Failure;

/// What one chunk of a parsed stream holds, or a whole parsed answer.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Chunk {
    /// It has text, media, a refusal, or the work of a tool that the provider runs.
    pub content: bool,
    /// It shows some reasoning.
    pub reasoning: bool,
    /// It opens a block of reasoning, which may show nothing for minutes.
    pub thinking: bool,
    /// Its tool calls, or parts of them.
    pub tool_calls: Vec<ToolCallFragment>,
    /// Why the model stopped, in the provider's words.
    pub finish_reason: Option<String>,
}

/// A tool call in a [`Chunk`], or a part of one.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ToolCallFragment {
    /// Which call it belongs to; by default, its place in the chunk.
    pub index: Option<u64>,
    /// The tool's name, which comes with a call's first part.
    pub name: Option<String>,
    /// The next of the arguments' JSON text.
    pub arguments: Option<String>,
}

impl Chunk {
    /// Classifies this as a whole answer: by its finish reason, and by whether it is empty or its calls malformed.
    pub fn judge(&self) -> Option<Failure> {
        let mut progress = Progress::default();
        self.read(&mut progress);
        progress.ending().or_else(|| progress.flaw()).or(progress.remark)
    }

    pub(super) fn read(&self, progress: &mut Progress) -> Piece {
        progress.choice(0);
        progress.has_answer |= self.content;
        progress.is_thinking = (progress.is_thinking || self.thinking) && !self.content && self.tool_calls.is_empty();
        for (call, place) in self.tool_calls.iter().zip(0..) {
            progress.open_call(0);
            let is_named = call.name.as_ref().is_some_and(|name| !name.is_empty());
            let fragment = call.arguments.as_deref().unwrap_or("");
            progress.arguments.extend((0, call.index.unwrap_or(place)), is_named, fragment);
        }
        if let Some(reason) = self.finish_reason.as_deref().filter(|reason| !matches!(*reason, "" | "null")) {
            progress.finish(0, reason);
        }
        match (self.tool_calls.is_empty(), self.content || self.reasoning) {
            (false, _) => Piece::ToolCall,
            (true, true) => Piece::Content,
            (true, false) => Piece::Framing,
        }
    }
}
