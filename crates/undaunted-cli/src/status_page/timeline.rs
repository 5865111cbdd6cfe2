//! The last hour of one target. Times are from the start of the monitor.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use undaunted::Kind;

use super::state::State;

const SLOT: Duration = Duration::from_secs(5);
const SLOTS: u64 = 720;
/// How many bars the page draws, whatever time they cover.
const BARS: u64 = 60;
/// A target is failing after this many failures in a row.
const FAILING: u32 = 3;
/// How long what was last seen of a target is taken to be still true.
const LATELY: Duration = Duration::from_mins(5);

#[derive(Default)]
pub(super) struct Timeline {
    slots: BTreeMap<u64, Bar>,
    /// `None` until it has been called.
    failures_in_a_row: Option<u32>,
    pub(super) seen_down: Option<Duration>,
    pub(super) last_failure: Option<(Duration, Kind)>,
}

/// What happened in a stretch of time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
pub(super) struct Bar {
    answered: u64,
    failed: u64,
    /// The worst, and the most, that were seen.
    state: State,
    waiting: usize,
}

impl Timeline {
    pub(super) fn on_answer(&mut self, at: Duration) {
        self.slot(at).answered += 1;
        self.failures_in_a_row = Some(0);
    }

    pub(super) fn on_failure(&mut self, at: Duration, kind: Kind) {
        use Kind::{Conflict, ContentBlocked, ContextTooLong, InvalidRequest, NotFound, OutputTruncated};
        self.slot(at).failed += 1;
        let is_the_requests =
            matches!(kind, InvalidRequest | ContextTooLong | ContentBlocked | OutputTruncated | Conflict);
        if !is_the_requests {
            self.last_failure = self.last_failure.max(Some((at, kind)));
        }
        // A missing model is why a target is passed over, but an ordinary API says "not found" all day.
        let run = self.failures_in_a_row.get_or_insert(0);
        *run = if is_the_requests || kind == NotFound { 0 } else { run.saturating_add(1) };
    }

    pub(super) fn on_look(&mut self, at: Duration, state: State, waiting: usize) {
        if state != State::Idle {
            let slot = self.slot(at);
            (slot.state, slot.waiting) = (slot.state.max(state), slot.waiting.max(waiting));
        }
    }

    /// The state that recent calls show, for a target whose gates are all closed and not paused.
    pub(super) fn state(&self, now: Duration) -> State {
        match (self.failures_in_a_row, self.last_failure) {
            (None, _) => State::Idle,
            (Some(FAILING..), Some((at, _))) if now.saturating_sub(at) < LATELY => State::Failing,
            (Some(FAILING..), _) => State::Unchecked,
            _ => State::Up,
        }
    }

    pub(super) fn was_lately_down(&self, now: Duration) -> bool {
        self.seen_down.is_some_and(|at| now.saturating_sub(at) < LATELY)
    }

    /// Bars that cover the latest `span`, oldest first. They keep their edges from one look to the next.
    pub(super) fn bars(&self, now: Duration, span: Duration) -> Vec<Bar> {
        let width = slots_in_bar(span);
        let (mut bars, latest) = (vec![Bar::default(); BARS as usize], number(now) / width);
        for (number, slot) in &self.slots {
            if let Some(bar) = (BARS - 1 + number / width).checked_sub(latest).and_then(|at| bars.get_mut(at as usize))
            {
                (bar.answered, bar.failed) = (bar.answered + slot.answered, bar.failed + slot.failed);
                (bar.state, bar.waiting) = (bar.state.max(slot.state), bar.waiting.max(slot.waiting));
            }
        }
        bars
    }

    fn slot(&mut self, at: Duration) -> &mut Bar {
        if self.slots.len() as u64 > SLOTS {
            self.slots.pop_first();
        }
        self.slots.entry(number(at)).or_default()
    }
}

/// How long each bar of `span` lasts, and when the latest began.
pub(super) fn latest_bar(now: Duration, span: Duration) -> (Duration, Duration) {
    let width = SLOT.as_secs() * slots_in_bar(span);
    (Duration::from_secs(width), Duration::from_secs(now.as_secs() / width * width))
}

fn slots_in_bar(span: Duration) -> u64 {
    (number(span) / BARS).clamp(1, SLOTS / BARS)
}

fn number(at: Duration) -> u64 {
    at.as_secs() / SLOT.as_secs()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_hours(1);

    #[test]
    fn a_day_of_calls_leaves_one_hour() {
        let mut timeline = Timeline::default();
        (0..24 * 3600).for_each(|second| timeline.on_answer(Duration::from_secs(second)));
        assert!(timeline.slots.len() as u64 <= SLOTS + 1);
        let bars = timeline.bars(24 * HOUR - Duration::from_secs(1), HOUR);
        assert_eq!(bars.iter().map(|bar| bar.answered).collect::<Vec<_>>(), [60; 60]);
        assert_eq!(timeline.bars(26 * HOUR, HOUR), [Bar::default(); 60]);
    }

    #[test]
    fn only_a_run_of_its_own_failures_makes_a_target_failing() {
        let state_after = |kinds: &[Kind], later| {
            let mut timeline = Timeline::default();
            kinds.iter().for_each(|kind| timeline.on_failure(HOUR, *kind));
            timeline.state(HOUR + later)
        };
        assert_eq!(state_after(&[Kind::InvalidRequest; 9], Duration::ZERO), State::Up);
        assert_eq!(state_after(&[Kind::Auth; 2], Duration::ZERO), State::Up);
        assert_eq!(state_after(&[Kind::Auth; 3], Duration::ZERO), State::Failing);
        assert_eq!(state_after(&[Kind::Auth; 3], HOUR), State::Unchecked);
    }
}
