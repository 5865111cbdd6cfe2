//! One effect under several layers of protection has a record for each layer. A person is shown one of them.

use std::collections::HashMap;

use super::presence::LEASE;
use super::record::Record;

/// No real nesting is this deep. The bound stops a walk around records that name each other.
const DEEPEST: usize = 16;

/// Which records are inside which, among some that are unsettled. Records are known by their places in that list.
pub(crate) struct Nesting {
    outer: Vec<Option<usize>>,
    /// For each record, how many records at or beneath it have none inside them.
    effects: Vec<usize>,
    /// For each record, whether it is the very call that the record around it is, and not just a step of that.
    is_same_call: Vec<bool>,
}

impl Nesting {
    pub(crate) fn of(records: &[&Record]) -> Self {
        let by_id: HashMap<_, _> = records.iter().enumerate().map(|(index, record)| (&*record.id, index)).collect();
        let outer_of = |inner: &&Record| match &inner.within {
            Some(id) => by_id.get(&**id).copied().filter(|_| *id != inner.id),
            None if inner.relayed => {
                let mut senders = (0..records.len()).filter(|&index| may_have_sent(records[index], inner));
                senders.next().filter(|_| senders.next().is_none())
            }
            None => None,
        };
        let outer: Vec<_> = records.iter().map(outer_of).collect();
        let is_same_call = records.iter().zip(&outer).map(|(inner, outer)| {
            outer.map(|outer| records[outer]).is_some_and(|outer| {
                inner.relayed || inner.operation == outer.operation || inner.fingerprint == outer.fingerprint
            })
        });
        let mut nesting = Self { is_same_call: is_same_call.collect(), outer, effects: Vec::new() };
        let mut effects = vec![0; records.len()];
        let mut is_innermost = vec![true; records.len()];
        nesting.outer.iter().flatten().for_each(|&outer| is_innermost[outer] = false);
        for innermost in (0..records.len()).filter(|&index| is_innermost[index]) {
            nesting.outwards(innermost).for_each(|index| effects[index] += 1);
        }
        nesting.effects = effects;
        nesting
    }

    /// Whether to list this record: it is the outermost around one effect. One around several effects is left out,
    /// since each of those is listed.
    pub(crate) fn is_listed(&self, index: usize) -> bool {
        self.effects[index] <= 1 && self.outer[index].is_none_or(|outer| self.effects[outer] != 1)
    }

    /// The outermost record of which a finding about this one is true too. That a step did not happen does not show
    /// that the steps before it did not.
    pub(crate) fn whole_call(&self, index: usize) -> usize {
        let is_whole = |inner: usize| self.is_same_call[inner] && !self.is_listed(inner);
        self.outwards(index).find(|&inner| !is_whole(inner) || self.effects[inner] != 1).unwrap_or(index)
    }

    pub(crate) fn inside(&self, outer: usize) -> impl Iterator<Item = usize> {
        (0..self.outer.len()).filter(move |&inner| inner != outer && self.outwards(inner).any(|index| index == outer))
    }

    fn outwards(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |&index| self.outer[index]).take(DEEPEST)
    }
}

/// A proxy or an MCP wrapper is not told of its client's record. That is one which was running when the request came,
/// and either gave it its key or is the same call.
fn may_have_sent(outer: &Record, relayed: &Record) -> bool {
    let is_same_call = outer.operation == relayed.operation && outer.fingerprint == relayed.fingerprint;
    !outer.relayed
        && (outer.started..=outer.last_heard() + LEASE).contains(&relayed.started)
        && (is_same_call || relayed.key.as_deref() == Some(outer.tool_key()))
}
