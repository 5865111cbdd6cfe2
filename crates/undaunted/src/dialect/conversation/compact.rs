//! Compacts a request or a list of messages in any format, by the rules of [`history`].

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::Value;
use serde_json::value::RawValue;

use super::budget::{Budget, estimate_tokens};
use super::history::{self, Entry};

/// How a format lays its history out.
pub(crate) struct Layout {
    /// Where a request may have its list of messages. The first that is there counts.
    pub(crate) keys: &'static [&'static str],
    pub(crate) entry: fn(&Value) -> Entry,
    /// The new form of a message, if it must change when something before it is dropped.
    pub(crate) after_cut: fn(&Value) -> Option<Value>,
}

impl Layout {
    pub(crate) fn compact(&self, request: &[u8], budget: Budget) -> Option<Vec<u8>> {
        let request = str::from_utf8(request).ok()?;
        let fields: HashMap<String, Option<&RawValue>> = serde_json::from_str(request).ok()?;
        let list = self.keys.iter().find_map(|key| *fields.get(*key)?)?.get();
        let texts: Vec<&RawValue> = serde_json::from_str(list).ok()?;
        let messages: Vec<Value> = serde_json::from_str(list).ok()?;
        // The list borrows from the request, so its address gives its place there.
        let start = list.as_ptr().addr() - request.as_ptr().addr();
        let (before, after) = (&request[..start], &request[start + list.len()..]);
        let budget = match budget {
            Budget::Tokens(limit) => {
                let rest = serde_json::from_str(&format!("{before}[]{after}")).ok()?;
                Budget::Tokens(limit.saturating_sub(estimate_tokens(&rest)))
            }
            Budget::Overflow => budget,
        };
        let text = |(index, changed): (usize, Option<Value>)| match changed {
            Some(message) => Cow::Owned(message.to_string()),
            None => Cow::Borrowed(texts[index].get()),
        };
        let kept: Vec<Cow<'_, str>> = self.keep(&messages, budget).map(text).collect();
        (kept.len() < texts.len()).then(|| format!("{before}[{}]{after}", kept.join(",")).into_bytes())
    }

    pub(crate) fn compact_messages(&self, messages: &mut Vec<Value>, budget: Budget) -> bool {
        let (kept, before): (Vec<_>, _) = (self.keep(messages, budget).collect(), messages.len());
        *messages =
            kept.into_iter().map(|(index, changed)| changed.unwrap_or_else(|| messages[index].take())).collect();
        messages.len() < before
    }

    /// The index of each message to keep, and its new form if it must change.
    fn keep(&self, messages: &[Value], budget: Budget) -> impl Iterator<Item = (usize, Option<Value>)> {
        let entries: Vec<Entry> = messages.iter().map(self.entry).collect();
        let kept = history::keep(&entries, budget).into_iter().enumerate();
        kept.map(move |(place, index)| (index, (place < index).then(|| (self.after_cut)(&messages[index])).flatten()))
    }
}

/// The items of a list; none if it is something else.
pub(crate) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
