//! The agents' timers, earliest first, and by agent where they tie.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::time::Duration;

const SLICE_NANOS: u64 = 1 << 26;

/// Only the timers of the present slice of time are kept in order, so a crowd does not deepen the heap.
#[derive(Default)]
pub(super) struct Timers {
    slice: u64,
    soon: BinaryHeap<Timer>,
    later: BTreeMap<u64, Vec<Timer>>,
}

/// A time in nanoseconds above an agent's number: one integer, which compares without branching.
type Timer = Reverse<u128>;

impl Timers {
    pub(super) fn push(&mut self, time: Duration, agent: usize) {
        let timer = Reverse(time.as_nanos() << 64 | agent as u128);
        match time.as_nanos() as u64 / SLICE_NANOS {
            slice if slice <= self.slice => self.soon.push(timer),
            slice => self.later.entry(slice).or_default().push(timer),
        }
    }

    /// The next timer for which `is_set` holds.
    pub(super) fn pop(&mut self, is_set: impl Fn(Duration, usize) -> bool) -> Option<(Duration, usize)> {
        let live = |timer: &Timer| {
            let (time, agent) = (Duration::from_nanos((timer.0 >> 64) as u64), timer.0 as u64 as usize);
            is_set(time, agent).then_some((time, agent))
        };
        loop {
            match self.soon.pop() {
                Some(timer) if let Some(due) = live(&timer) => return Some(due),
                Some(_) => {}
                None => {
                    let (slice, mut timers) = self.later.pop_first()?;
                    // Asked together, these bring the slice's agents into the cache faster than one by one.
                    timers.retain(|timer| live(timer).is_some());
                    (self.slice, self.soon) = (slice, timers.into());
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timers_come_out_in_order_of_time_and_agent_without_those_that_were_unset() {
        let (mut timers, mut rng) = (Timers::default(), fastrand::Rng::with_seed(1));
        let (mut expected, mut now) = (std::collections::BTreeSet::new(), Duration::ZERO);
        let is_set = |_, agent: usize| !agent.is_multiple_of(3);
        for agent in (0..3000).rev() {
            let time = now + Duration::from_millis(rng.u64(0..40) * 10);
            timers.push(time, agent);
            expected.extend(is_set(time, agent).then_some((time, agent)));
            if rng.bool() {
                let next = timers.pop(is_set);
                assert_eq!(next, expected.pop_first());
                now = next.map_or(now, |(time, _)| time);
            }
        }
        assert!(std::iter::from_fn(|| timers.pop(is_set)).eq(expected));
    }
}
