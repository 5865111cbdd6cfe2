//! Matches the tool calls of a history that may be broken with their results.

use std::collections::{HashMap, HashSet, VecDeque};

use crate::dialect::json::{Json, Text};

/// A call or a result, as it stands in the history.
#[derive(Clone, Copy)]
pub(crate) struct Link<'a> {
    pub(crate) json: Json<'a>,
    /// What a call and its result must share: their id or, where that is optional, their name.
    pub(crate) key: Text<'a>,
    /// An optional id, which chooses among calls with the same key.
    pub(crate) id: Text<'a>,
}

#[derive(Default)]
pub(super) struct Pairs<'a> {
    /// Every call in order, with its result if it has one.
    pub(super) calls: Vec<(Link<'a>, Option<Json<'a>>)>,
    /// Under each key, the message that used it last, and that message's calls that are still open.
    open: HashMap<Text<'a>, (usize, VecDeque<usize>)>,
    /// The address of each result that has no call.
    orphans: HashSet<usize>,
}

impl<'a> Pairs<'a> {
    pub(super) fn add_call(&mut self, message: usize, call: Link<'a>) {
        let (latest, open) = self.open.entry(call.key).or_default();
        // Some servers number their calls afresh each turn, so a key means its latest use.
        if std::mem::replace(latest, message) != message {
            open.clear();
        }
        open.push_back(self.calls.len());
        self.calls.push((call, None));
    }

    pub(super) fn add_result(&mut self, result: Link<'a>) {
        let Some((_, open)) = self.open.get_mut(&result.key) else {
            self.orphans.insert(result.json.raw().as_ptr().addr());
            return;
        };
        let place = open.iter().position(|call| self.calls[*call].0.id == result.id);
        if let Some(call) = open.remove(place.unwrap_or(0)) {
            self.calls[call].1 = Some(result.json);
        }
        if open.is_empty() {
            self.open.remove(&result.key);
        }
    }

    pub(super) fn is_orphan(&self, result: Json<'_>) -> bool {
        self.orphans.contains(&result.raw().as_ptr().addr())
    }
}
