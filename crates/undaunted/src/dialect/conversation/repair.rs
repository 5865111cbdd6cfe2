//! Mends a history in its own format, and leaves every message that needs no mending as it was.

use std::ops::Range;

use super::pairs::{Link, Pairs};
use crate::dialect::json::{Json, Out, Text, escape, escape_json, members, put};

/// The result of a call that has none. It must not suggest that the tool did not run.
pub const UNKNOWN_OUTCOME: &str = "This tool call was interrupted, and its outcome is unknown: it may or may not have \
    taken effect. Check before repeating it.";
/// What introduces a result that has lost its call.
pub const LOST_CALL: &str = "The result of an earlier tool call: ";

/// What to mend.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Mending {
    pub(crate) pairs: bool,
    pub(crate) empty: bool,
    pub(crate) reasoning: Distrust,
}

/// Which reasoning must go.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Distrust {
    #[default]
    None,
    /// What we wrote in place of another provider's.
    Ours,
    /// That, and any with no signature.
    Unsigned,
    /// All of it, from the message at this index.
    From(usize),
}

pub(crate) enum Edit {
    Keep,
    Remove,
    Replace(String),
}

/// How a format lays out its history. A unit is a part of a message or, where results are messages, a whole one.
pub(crate) struct Grammar {
    pub(crate) history: &'static str,
    /// Where a message lists its units, if it is not one itself.
    pub(crate) parts: Option<&'static str>,
    /// A result may come at any time after its call.
    pub(crate) has_free_order: bool,
    pub(crate) calls: for<'a> fn(Json<'a>) -> Vec<Link<'a>>,
    pub(crate) result: for<'a> fn(Json<'a>) -> Option<Link<'a>>,
    pub(crate) write_unknown_result: fn(Link<'_>, &mut Out),
    pub(crate) write_result_as_text: fn(Json<'_>, &mut Out),
    /// Writes a unit of the user's, with this text.
    pub(crate) write_text: fn(Text<'_>, &mut Out),
    pub(crate) edit: fn(Json<'_>, Mending) -> Edit,
}

impl Grammar {
    /// Writes the mended `history`, and says whether it differs.
    pub(crate) fn mend(&self, history: Json<'_>, mending: Mending, out: &mut Out) -> bool {
        let mut pairs = Pairs::default();
        for (index, message) in history.items().enumerate().filter(|_| mending.pairs) {
            for unit in self.units(message) {
                (self.calls)(unit).into_iter().for_each(|call| pairs.add_call(index, call));
                (self.result)(unit).into_iter().for_each(|result| pairs.add_result(result));
            }
        }
        let mut writer = Writer { grammar: self, mending, pairs, due: 0..0, expected: 0, is_changed: false };
        put!(
            out,
            [|out| {
                history.items().enumerate().for_each(|(index, message)| writer.write_message(index, message, out));
                writer.write_results_alone(out);
            }]
        );
        writer.is_changed
    }

    fn units<'a>(&self, message: Json<'a>) -> impl Iterator<Item = Json<'a>> + use<'a> {
        self.parts.map_or(message, |key| message.get(key)).items()
    }
}

struct Writer<'g, 'a> {
    grammar: &'g Grammar,
    mending: Mending,
    pairs: Pairs<'a>,
    /// The calls that have been written, and whose results have not.
    due: Range<usize>,
    /// How many results must come next in the original, if they were in their place.
    expected: usize,
    is_changed: bool,
}

impl<'a> Writer<'_, 'a> {
    fn write_message(&mut self, index: usize, message: Json<'a>, out: &mut Out) {
        let mut mending = self.mending;
        if matches!(mending.reasoning, Distrust::From(first) if index < first) {
            mending.reasoning = Distrust::None;
        }
        let Some(parts) = self.grammar.parts else {
            if !self.grammar.has_free_order || (self.grammar.calls)(message).is_empty() {
                self.write_results(mending, out);
            }
            return self.write_unit(message, mending, out);
        };
        let is_users = !matches!(message.get("role").name(), "assistant" | "model" | "system");
        if !is_users {
            self.write_results_alone(out);
        }
        let (start, was_changed) = (out.0.len(), std::mem::take(&mut self.is_changed));
        let mut is_empty;
        put!(out, {
            |out| {
                out.members_without(message, &[parts]);
                out.key(Text(parts));
                put!(
                    out,
                    [|out| {
                        self.write_results(mending, out);
                        self.grammar.units(message).for_each(|unit| self.write_unit(unit, mending, out));
                        is_empty = out.0.ends_with('[');
                        self.is_changed |= std::mem::take(&mut self.expected) > 0 || (is_empty && mending.empty);
                        // Without the user's turn, the assistant's before it would be carried on.
                        let had_results =
                            || self.grammar.units(message).any(|unit| (self.grammar.result)(unit).is_some());
                        if is_empty && is_users && mending.empty && !had_results() {
                            (self.grammar.write_text)(Text("(empty)"), out);
                            is_empty = false;
                        }
                    }]
                );
            }
        });
        if is_empty || !self.is_changed {
            out.0.truncate(start);
            out.put(&Some(message).filter(|_| !self.is_changed));
        }
        self.is_changed |= was_changed;
    }

    fn write_unit(&mut self, unit: Json<'a>, mending: Mending, out: &mut Out) {
        let is_result = mending.pairs && (self.grammar.result)(unit).is_some();
        if is_result && !self.pairs.is_orphan(unit) {
            self.is_changed |= self.expected == 0 && !self.grammar.has_free_order;
            self.expected = self.expected.saturating_sub(1);
            return;
        }
        self.is_changed |= is_result || (std::mem::take(&mut self.expected) > 0 && !self.grammar.has_free_order);
        if is_result {
            return (self.grammar.write_result_as_text)(unit, out);
        }
        self.due.end += if mending.pairs { (self.grammar.calls)(unit).len() } else { 0 };
        self.write_edited(unit, mending, out);
    }

    fn write_edited(&mut self, unit: Json<'a>, mending: Mending, out: &mut Out) {
        match ((self.grammar.edit)(unit, mending), unit.text()) {
            (Edit::Keep, Some(text)) => return (self.grammar.write_text)(text, out),
            (Edit::Keep, None) => return out.put(&unit),
            (Edit::Replace(json), _) => out.raw(&json),
            (Edit::Remove, _) => {}
        }
        self.is_changed = true;
    }

    fn write_results(&mut self, mending: Mending, out: &mut Out) {
        while let Some(index) = self.due.next() {
            let (call, result) = self.pairs.calls[index];
            self.expected += usize::from(result.is_some());
            self.is_changed |= result.is_none();
            match result {
                Some(result) => self.write_edited(result, mending, out),
                None => (self.grammar.write_unknown_result)(call, out),
            }
        }
    }

    /// Writes the results that are due where no message of the user's follows to hold them.
    fn write_results_alone(&mut self, out: &mut Out) {
        match self.grammar.parts.filter(|_| !self.due.is_empty()) {
            None => self.write_results(self.mending, out),
            Some(parts) => {
                put!(out, {
                    |out| {
                        members!(out, "role": "user");
                        out.key(Text(parts));
                        put!(out, [|out| self.write_results(self.mending, out)]);
                    }
                });
                (self.is_changed, self.expected) = (true, 0);
            }
        }
    }
}

/// Writes a string that introduces a result without a call, and goes on with `result` as text.
pub(crate) fn put_lost_result(result: Json<'_>, out: &mut Out) {
    out.string(|string| {
        escape(LOST_CALL, string);
        match result.text() {
            Some(text) => string.push_str(text.0),
            None => escape_json(result, string),
        }
    });
}

/// `object` without some of its members.
pub(crate) fn without(object: Json<'_>, keys: &[&str]) -> Edit {
    Edit::Replace(Out::written(|out| put!(out, { |out| out.members_without(object, keys) })))
}
