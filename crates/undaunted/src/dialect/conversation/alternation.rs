//! Writes messages for a format in which the user speaks first and the roles alternate.

use super::turns::Speaker;
use crate::dialect::json::Out;

/// How a format opens each speaker's message, up to its list of parts.
pub(crate) struct Openings {
    pub(crate) user: &'static str,
    pub(crate) assistant: &'static str,
    /// A part that asks the assistant to speak, and says nothing else.
    pub(crate) prompt: &'static str,
}

pub(crate) struct Alternation {
    openings: &'static Openings,
    current: Option<Speaker>,
}

impl Alternation {
    pub(crate) fn new(openings: &'static Openings) -> Self {
        Self { openings, current: None }
    }

    /// Makes sure that the next part goes into a message of this speaker's.
    pub(crate) fn enter(&mut self, speaker: Speaker, out: &mut Out) {
        if self.current.is_none() && speaker == Speaker::Assistant {
            self.prompt(out);
        }
        match self.current.replace(speaker) {
            Some(current) if current == speaker => return,
            Some(_) => out.0.push_str("]}"),
            None => {}
        }
        out.raw(if speaker == Speaker::Assistant { self.openings.assistant } else { self.openings.user });
    }

    /// Ends the history, with the user's turn unless the assistant's is to be carried on.
    pub(crate) fn finish(mut self, is_prefill: bool, out: &mut Out) {
        if self.current != Some(Speaker::User) && !(is_prefill && self.current.is_some()) {
            self.prompt(out);
        }
        out.0.push_str("]}");
    }

    fn prompt(&mut self, out: &mut Out) {
        self.enter(Speaker::User, out);
        out.raw(self.openings.prompt);
    }
}
