//! What has been learnt of a streamed answer so far, whatever its format.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use super::rules;
use crate::{Failure, Usage};

/// More choices or calls than any provider allows. These bound what a broken stream can make us keep.
const MAX_INDEX: u64 = 1024;
const MAX_ARGUMENTS: usize = 16 << 20;

/// What a provider's module makes of one event.
pub(super) enum Piece {
    KeepAlive,
    Framing,
    Content,
    ToolCall,
    Unknown,
    Error(Failure),
}

#[derive(Debug, Default)]
pub(super) struct Progress {
    /// The stream is in a format that has an ending, so closing without it is a cut.
    pub(super) expects_end: bool,
    /// `[DONE]` cannot stand in for that ending.
    pub(super) needs_own_ending: bool,
    /// Its closing event has come.
    pub(super) closed: bool,
    /// There is something for the caller besides reasoning, or a good reason why there is not.
    pub(super) has_answer: bool,
    /// A block of reasoning is open, which may show nothing for minutes.
    pub(super) is_thinking: bool,
    pub(super) arguments: Arguments,
    /// A finish reason that we do not know, for the report.
    pub(super) remark: Option<Failure>,
    choices: BTreeMap<u64, ChoiceProgress>,
    usage: Option<Usage>,
}

/// One of the answers in a stream. Most streams have only one.
#[derive(Debug, Default)]
pub(super) struct ChoiceProgress {
    pub(super) finished: bool,
    pub(super) ending: Option<Failure>,
    /// The tool calls that have begun and not ended.
    pub(super) open_calls: usize,
}

impl Progress {
    pub(super) fn choice(&mut self, index: u64) -> &mut ChoiceProgress {
        self.expects_end = true;
        self.choices.entry(index.min(MAX_INDEX)).or_default()
    }

    /// Notes a part of a tool call. Some servers give a finish reason after each call, so this takes one back.
    pub(super) fn open_call(&mut self, index: u64) {
        self.has_answer = true;
        let choice = self.choice(index);
        (choice.open_calls, choice.finished) = (1, false);
    }

    pub(super) fn finish(&mut self, index: u64, reason: &str) {
        self.is_thinking = false;
        self.has_answer |= rules::explains_emptiness(reason);
        self.remark = rules::unknown_finish_reason(reason).or(self.remark.take());
        let choice = self.choice(index);
        (choice.open_calls, choice.finished) = (0, true);
        choice.ending = rules::finish_reason(reason).or(choice.ending.take());
    }

    /// Counts only grow, and a later event may leave out what an earlier one gave.
    pub(super) fn count(&mut self, usage: Option<Usage>) {
        let Some(new) = usage else { return };
        let old = self.usage.unwrap_or_default();
        let usage = Usage::new(old.input_tokens.max(new.input_tokens), old.output_tokens.max(new.output_tokens));
        self.usage = Some(usage.with_cached(old.cached_input_tokens.max(new.cached_input_tokens)));
    }

    pub(super) fn usage(&self) -> Option<Usage> {
        self.usage
    }

    pub(super) fn has_open_calls(&self) -> bool {
        self.choices.values().any(|choice| choice.open_calls > 0)
    }

    pub(super) fn is_finished(&self) -> bool {
        self.closed || (!self.choices.is_empty() && self.choices.values().all(|choice| choice.finished))
    }

    /// What the finish reasons say.
    pub(super) fn ending(&self) -> Option<Failure> {
        rules::unless_any_is_good(self.choices.values().map(|choice| choice.ending.clone()))
    }

    /// What is suspect in an answer that finished as it should.
    pub(super) fn flaw(&self) -> Option<Failure> {
        let is_empty = !self.has_answer && !self.choices.is_empty();
        rules::flaw(is_empty, self.arguments.are_malformed())
    }
}

/// The arguments of the tool calls, put together from their fragments.
#[derive(Debug, Default)]
pub(super) struct Arguments {
    by_call: BTreeMap<(u64, u64), String>,
    size: usize,
    has_malformed: bool,
}

impl Arguments {
    /// Adds a fragment to the call at `place`, which is its choice and its index there.
    pub(super) fn extend(&mut self, place: (u64, u64), is_named: bool, fragment: &str) {
        self.size += fragment.len() + usize::from(!self.by_call.contains_key(&place)) * size_of::<[String; 4]>();
        if self.size > MAX_ARGUMENTS {
            return self.by_call.clear();
        }
        let arguments = self.by_call.entry(place).or_default();
        // Some servers give all calls one index, and some repeat a call's name with each fragment.
        if is_named && arguments.trim_end().ends_with('}') && rules::are_usable(arguments) {
            arguments.clear();
        }
        arguments.push_str(fragment);
    }

    /// Notes a call whose arguments came in one piece.
    pub(super) fn note_whole(&mut self, are_usable: bool) {
        self.has_malformed |= !are_usable;
    }

    fn are_malformed(&self) -> bool {
        self.has_malformed || !self.by_call.values().all(|arguments| rules::are_usable(arguments))
    }

    /// Whether some call's arguments stop halfway.
    pub(super) fn are_cut(&self) -> bool {
        let is_cut = |text: &String| serde_json::from_str::<IgnoredAny>(text).is_err_and(|error| error.is_eof());
        self.by_call.values().filter(|text| !text.is_empty()).any(is_cut)
    }

    /// Whether the last call has had no arguments so far.
    pub(super) fn are_awaited(&self) -> bool {
        self.by_call.values().next_back().is_some_and(String::is_empty)
    }
}
