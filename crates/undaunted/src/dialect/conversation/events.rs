//! Turns an answer that is still growing into the steps of a stream, one block after another.

use super::answer::{Answer, Block, Kind};
use crate::dialect::json::{Out, Text};

#[derive(Debug, Clone, Copy)]
pub(crate) enum Step<'a> {
    Start,
    Open(usize),
    Delta(usize, Text<'a>),
    Close(usize),
    End,
}

/// Server-sent events being written.
#[derive(Debug, Default)]
pub(crate) struct Events {
    pub(crate) out: Out,
    /// The number of the next event, where a format counts them.
    pub(crate) sequence: u64,
}

impl Events {
    pub(crate) fn send(&mut self, name: Option<&str>, data: impl FnOnce(&mut Out)) {
        self.out.0.extend(name.into_iter().flat_map(|name| ["event: ", name, "\n"]));
        self.out.0.push_str("data: ");
        data(&mut self.out);
        self.out.0.push_str("\n\n");
        self.sequence = self.sequence.saturating_add(1);
    }
}

/// How much of an answer the client has been sent.
#[derive(Debug, Clone, Default)]
pub(crate) struct Position {
    pub(crate) is_started: bool,
    /// The first block that is not closed.
    pub(crate) block: usize,
    /// How much of its text has gone, once it is open.
    pub(crate) sent: Option<usize>,
    pub(crate) is_ended: bool,
    /// The number of the next event, where a format counts them.
    pub(crate) sequence: u64,
    /// The length at which the open call's arguments were last found not to be whole.
    unfinished_at: Option<usize>,
}

impl Position {
    /// Takes every step that can be taken now.
    pub(crate) fn advance(&mut self, answer: &Answer, mut take: impl FnMut(Step<'_>)) {
        if self.is_ended {
            return;
        }
        if !std::mem::replace(&mut self.is_started, true) {
            take(Step::Start);
        }
        while let Some(block) = answer.blocks.get(self.block) {
            if self.sent.is_none() {
                take(Step::Open(self.block));
            }
            let sent = self.sent.replace(block.text.len()).unwrap_or(0);
            if sent < block.text.len() {
                take(Step::Delta(self.block, Text(&block.text[sent..])));
            }
            if !answer.is_over && (self.block + 1 == answer.blocks.len() || self.may_grow(block)) {
                return;
            }
            if block.kind == Kind::Call && Text(&block.text).is_blank() {
                take(Step::Delta(self.block, block.arguments()));
            }
            take(Step::Close(self.block));
            (self.block, self.sent, self.unfinished_at) = (self.block + 1, None, None);
        }
        if answer.is_over {
            self.is_ended = true;
            take(Step::End);
        }
    }

    /// Chat Completions may interleave the fragments of parallel calls, so a later block does not end a call.
    fn may_grow(&mut self, block: &Block) -> bool {
        block.kind == Kind::Call
            && (self.unfinished_at.replace(block.text.len()) == Some(block.text.len())
                || !block.text.trim_end().ends_with('}')
                || block.arguments_object().is_none())
    }
}
