//! Compacts a request or a list of messages in any format, by the rules of [`history`].

use serde_json::Value;

use super::budget::{Budget, estimate};
use super::history::{self, Entry};
use crate::dialect::json::{Json, Out, put};

/// How a format lays its history out.
pub(crate) struct Layout {
    /// Where a request may have its list of messages. The first that is there counts.
    pub(crate) keys: &'static [&'static str],
    pub(crate) entry: fn(Json<'_>) -> Entry,
    /// Writes a message from before which something was dropped.
    pub(crate) after_cut: fn(Json<'_>, &mut Out),
}

impl Layout {
    pub(crate) fn compact(&self, request: &[u8], budget: Budget) -> Option<Vec<u8>> {
        let body = Json::parse_object(request)?;
        let list =
            self.keys.iter().map(|key| body.get(key)).find(|list| list.is_present()).filter(|it| it.is_list())?;
        let budget = match budget {
            Budget::Tokens(limit) => Budget::Tokens(limit.saturating_sub(estimate(body) - estimate(list))),
            Budget::Overflow => budget,
        };
        let kept = self.keep(list, budget)?;
        // The list borrows from the request, so its address gives its place there.
        let start = list.raw().as_ptr().addr() - request.as_ptr().addr();
        let (before, after) = (str::from_utf8(&request[..start]).ok()?, &request[start + list.raw().len()..]);
        let mut out = Out(String::with_capacity(request.len()));
        out.0.push_str(before);
        out.0.push('[');
        self.write(list, &kept, &mut out);
        let mut shorter = out.0.into_bytes();
        shorter.extend(b"]".iter().chain(after));
        shorter.shrink_to_fit();
        Some(shorter)
    }

    pub(crate) fn compact_messages(&self, messages: &mut Vec<Value>, budget: Budget) -> bool {
        let shorter = || {
            let text = serde_json::to_string(messages).ok()?;
            let kept = self.keep(Json::written(&text), budget)?;
            serde_json::from_str(&Out::written(|out| put!(out, [|out| self.write(Json::written(&text), &kept, out)])))
                .ok()
        };
        shorter().map(|shorter| *messages = shorter).is_some()
    }

    /// The index of each message to keep, unless that is all of them.
    fn keep(&self, list: Json<'_>, budget: Budget) -> Option<Vec<usize>> {
        let mut entries = Vec::with_capacity(list.items().count());
        entries.extend(list.items().map(self.entry));
        Some(history::keep(&entries, budget)).filter(|kept| kept.len() < entries.len())
    }

    fn write(&self, list: Json<'_>, kept: &[usize], out: &mut Out) {
        let mut place = 0;
        for (index, message) in list.items().enumerate() {
            if kept.get(place) == Some(&index) {
                if place < index {
                    (self.after_cut)(message, out)
                } else {
                    out.raw(message.raw())
                }
                place += 1;
            }
        }
    }
}
