//! The callers waiting at a gate, in order of arrival.
//!
//! Only the first in line watches the clock, and wakes the next as it leaves, so that the cost of
//! a send does not grow with the crowd.

use std::collections::BTreeMap;
use std::task::Waker;

#[derive(Debug, Default)]
pub(super) struct Queue {
    /// Those who would send now.
    line: BTreeMap<u64, Waker>,
    /// Those still in backoff, here to be woken if the target recovers.
    resting: BTreeMap<u64, Waker>,
    positions_given: u64,
}

/// A caller's place in line, which it keeps for all its attempts.
#[derive(Debug, Default)]
pub(super) struct QueuePosition {
    number: Option<u64>,
    waiting: bool,
}

impl QueuePosition {
    pub(super) fn numbered(number: u64) -> Self {
        Self { number: Some(number), waiting: false }
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.waiting
    }
}

impl Queue {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.line.len() + self.resting.len()
    }

    #[inline]
    pub(super) fn line_len(&self) -> usize {
        self.line.len()
    }

    /// Whether nobody in line arrived before the holder of `position`.
    pub(super) fn is_first(&self, position: &QueuePosition) -> bool {
        self.line.first_key_value().is_none_or(|(first, _)| position.number.is_some_and(|number| number <= *first))
    }

    /// Marks the arrival of a caller, unless it has been here before.
    #[inline]
    pub(super) fn number(&mut self, position: &mut QueuePosition) -> u64 {
        *position.number.get_or_insert_with(|| {
            self.positions_given += 1;
            self.positions_given
        })
    }

    pub(super) fn join(&mut self, position: &mut QueuePosition, resting: bool, waker: &Waker) {
        let number = self.number(position);
        let (to, from) =
            if resting { (&mut self.resting, &mut self.line) } else { (&mut self.line, &mut self.resting) };
        from.remove(&number);
        to.entry(number).and_modify(|known| known.clone_from(waker)).or_insert_with(|| waker.clone());
        position.waiting = true;
    }

    /// Returns whether the caller was first in line, so that the next must be woken.
    pub(super) fn leave(&mut self, position: &mut QueuePosition) -> bool {
        let Some(number) = position.number.filter(|_| position.waiting) else { return false };
        position.waiting = false;
        let first = self.is_first(position);
        self.resting.remove(&number);
        self.line.remove(&number).is_some() && first
    }

    pub(super) fn first(&self) -> Option<&Waker> {
        self.line.values().next()
    }

    pub(super) fn everyone(&self) -> impl Iterator<Item = &Waker> {
        self.line.values().chain(self.resting.values())
    }
}
