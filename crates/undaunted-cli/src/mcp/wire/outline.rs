//! Finds the id of a message too large to hold. It may come last: the TypeScript SDK puts it there.

use super::message::{Message, text};

/// More than any top level needs, once its objects and arrays are emptied.
const ROOM: usize = 16 << 10;

/// Copies a JSON object's top level as it streams past, leaving nested values empty.
#[derive(Default)]
pub(super) struct Outline {
    kept: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Outline {
    pub(super) fn feed(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let was_on_top = self.depth <= 1;
            match (self.in_string, byte) {
                (true, _) if self.escaped => self.escaped = false,
                (true, b'\\') => self.escaped = true,
                (_, b'"') => self.in_string = !self.in_string,
                (false, b'{' | b'[') => self.depth += 1,
                (false, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
            if (was_on_top || self.depth <= 1) && self.kept.len() < ROOM {
                self.kept.push(byte);
            }
        }
    }

    pub(super) fn finish(self) -> Option<Message> {
        Message::parse(text(self.kept)).ok()
    }
}
