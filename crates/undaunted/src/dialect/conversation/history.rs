//! Chooses which messages of a long history to keep, whatever their format.
//!
//! The oldest turns go first. The system messages, the first request, the latest request and the
//! latest turn stay, and a tool call is never parted from its result.
//!
//! ```
//! use undaunted::dialect::Budget;
//! use undaunted::dialect::history::{Entry, Role, keep};
//!
//! let step = |id: &str| {
//!     [Entry::new(Role::Assistant, 10).with_calls([id]), Entry::new(Role::Tool, 90).with_results([id])]
//! };
//! let mut history = vec![Entry::new(Role::User, 20)];
//! history.extend(["a", "b", "c"].into_iter().flat_map(step));
//! assert_eq!(keep(&history, Budget::Tokens(250)), [0, 3, 4, 5, 6]);
//! ```

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::budget::Budget;

/// Whose message it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// Instructions, which are always kept.
    System,
    /// A request.
    User,
    /// The model's text, reasoning or tool calls.
    Assistant,
    /// Tool results, even in a format that files them under the user.
    Tool,
}

/// What compaction needs to know of one message.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    role: Role,
    tokens: u64,
    /// Hashes, since a long history has very many entries. A collision can only keep more.
    links: Box<[Link]>,
    pinned: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Link {
    is_call: bool,
    id: u64,
}

impl Entry {
    /// A message of about this many tokens.
    pub fn new(role: Role, tokens: u64) -> Self {
        Self { role, tokens, links: Box::default(), pinned: false }
    }

    /// Sets the ids of the tool calls that it makes.
    #[must_use]
    pub fn with_calls(self, ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with_links(true, ids)
    }

    /// Sets the ids of the tool calls that it answers.
    #[must_use]
    pub fn with_results(self, ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with_links(false, ids)
    }

    fn with_links(self, is_call: bool, ids: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let hash = |id: String| BuildHasherDefault::<DefaultHasher>::new().hash_one(id);
        let others = self.links.iter().copied().filter(|link| link.is_call != is_call);
        Self { links: others.chain(ids.into_iter().map(|id| Link { is_call, id: hash(id.into()) })).collect(), ..self }
    }

    fn ids(&self, is_call: bool) -> impl Iterator<Item = u64> {
        self.links.iter().filter(move |link| link.is_call == is_call).map(|link| link.id)
    }

    /// Sets whether it must be kept, with the rest of its turn, however old it is.
    #[must_use]
    pub(crate) fn with_pinned(self, pinned: bool) -> Self {
        Self { pinned, ..self }
    }
}

/// The indices of the entries to keep, in order.
///
/// What must stay may itself be over the budget. Then that is what is returned.
pub fn keep(entries: &[Entry], budget: Budget) -> Vec<usize> {
    let total = entries.iter().fold(0, |sum: u64, entry| sum.saturating_add(entry.tokens));
    let limit = match budget {
        Budget::Overflow => total / 2,
        Budget::Tokens(limit) => limit,
    };
    let may_cut = cut_points(entries);
    let turns = turns(entries, &may_cut);
    let is_request = |entry: &Entry| entry.role == Role::User;
    let (first, latest) = (entries.iter().position(is_request), entries.iter().rposition(is_request));
    let holds = |turn: &Range<usize>, index: Option<usize>| index.is_some_and(|index| turn.contains(&index));
    let must_stay = |turn: &Range<usize>| {
        turn.start == 0 || holds(turn, first) || entries[turn.clone()].iter().any(|entry| entry.pinned)
    };

    let mut kept = Kept { entries, flags: vec![true; entries.len()], tokens: total };
    for turn in turns.iter().filter(|turn| !must_stay(turn) && !holds(turn, latest) && turn.end < entries.len()) {
        if kept.tokens > limit {
            kept.remove(turn.clone());
        }
    }
    // The answer before the latest request goes last, as that leaves two requests in a row, which
    // the three dialects accept but some chat templates do not.
    let is_enough = kept.tokens <= limit || (budget == Budget::Overflow && kept.flags.contains(&false));
    if let Some(request) = latest.filter(|&request| !is_enough && may_cut[request])
        && let Some(turn) = turns.iter().find(|turn| turn.contains(&request) && !must_stay(turn))
    {
        kept.remove(turn.start..request);
    }
    (0..entries.len()).filter(|&index| kept.flags[index]).collect()
}

struct Kept<'a> {
    entries: &'a [Entry],
    flags: Vec<bool>,
    tokens: u64,
}

impl Kept<'_> {
    fn remove(&mut self, range: Range<usize>) {
        for index in range.filter(|&index| self.entries[index].role != Role::System) {
            self.flags[index] = false;
            self.tokens = self.tokens.saturating_sub(self.entries[index].tokens);
        }
    }
}

/// For each entry, whether a cut just before it parts no call from its result.
fn cut_points(entries: &[Entry]) -> Vec<bool> {
    // Some servers number their calls afresh each turn, so an id means its latest call.
    let mut called_at = HashMap::new();
    let mut last_result_of: Vec<usize> = (0..entries.len()).collect();
    for (index, entry) in entries.iter().enumerate() {
        called_at.extend(entry.ids(true).map(|id| (id, index)));
        for call in entry.ids(false).filter_map(|id| called_at.get(&id)) {
            last_result_of[*call] = index;
        }
    }
    let mut free_from = 0;
    let is_free = |(index, last_result): (usize, usize)| {
        let is_free = index >= free_from;
        free_from = free_from.max(last_result + 1);
        is_free
    };
    last_result_of.into_iter().enumerate().map(is_free).collect()
}

/// Splits a history into turns: what the model said, with the results or the request that followed.
///
/// Cut so, roles still alternate whichever turns are dropped, and reasoning stays with the calls after it.
fn turns(entries: &[Entry], may_cut: &[bool]) -> Vec<Range<usize>> {
    let mut starts = vec![0];
    let mut previous = None;
    for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| entry.role != Role::System) {
        let opens = matches!(
            (previous, entry.role),
            (Some(Role::User | Role::Tool), Role::Assistant) | (Some(Role::User), Role::User)
        );
        if opens && may_cut[index] {
            starts.push(index);
        }
        previous = Some(entry.role);
    }
    starts.push(entries.len());
    starts.array_windows().map(|&[start, end]| start..end).collect()
}
