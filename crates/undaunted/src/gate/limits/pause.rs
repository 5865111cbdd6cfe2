//! How long everyone waits, once refusals are known not to be chance.

use std::ops::Range;
use std::time::{Duration, Instant};

use crate::time::after;

/// One wild hint must not shut a target for good. The caller that got it still obeys it in full.
const LONGEST: Duration = Duration::from_secs(10 * 60);
/// Whatever the hints say, a run of refusals pauses for this part of its length so far, within these bounds.
const PART_OF_RUN: u32 = 8;
const UNASKED: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(8));
/// Sends this close together may reach the target in either order.
const OVERTAKING: Duration = Duration::from_millis(10);
const DOUBT_LASTS: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(super) struct Pause {
    until: Option<Instant>,
    /// When the target said to come back, which may be later.
    asked_until: Option<Instant>,
    previous_hint: Option<Duration>,
    /// If a hint speaks for every caller, nothing sent in this time is accepted.
    closed: Option<Range<Instant>>,
    /// A request was accepted in spite of a hint, so until then hints bind only the calls that got them.
    doubted_until: Option<Instant>,
}

impl Pause {
    pub(super) fn until(&self, now: Instant) -> Option<Instant> {
        self.until.filter(|until| *until > now)
    }

    /// While it lasts, when the target is expected to accept requests again.
    pub(super) fn asked_until(&self, now: Instant) -> Option<Instant> {
        self.until(now).and(self.asked_until)
    }

    /// Returns the part of this hint that may speak for everyone: what the one before it agrees with, unless
    /// the target has lately accepted requests in spite of its hints.
    pub(super) fn on_hint(&mut self, sent: Instant, hint: Option<Duration>) -> Option<Duration> {
        if self.closed.as_ref().is_none_or(|closed| closed.end <= sent) {
            // Only the first half, since hints are rounded up.
            self.closed = hint.map(|hint| sent + OVERTAKING..sent + hint.min(LONGEST) / 2);
        }
        let agreed = std::mem::replace(&mut self.previous_hint, hint).min(hint);
        agreed.filter(|_| self.doubted_until.is_none_or(|until| until <= sent))
    }

    /// Returns whether that has cut the pause short.
    pub(super) fn on_acceptance(&mut self, now: Instant, sent: Instant) -> bool {
        if self.closed.take_if(|closed| closed.contains(&sent)).is_none() {
            return false;
        }
        self.doubted_until = Some(now + DOUBT_LASTS);
        self.until.take_if(|until| *until > now + UNASKED.0).is_some()
    }

    /// For a run of refusals that has lasted so long.
    pub(super) fn unasked(run: Duration) -> Duration {
        (run / PART_OF_RUN).clamp(UNASKED.0, UNASKED.1)
    }

    /// Returns by how much the pause grew.
    pub(super) fn extend(&mut self, now: Instant, length: Duration) -> Duration {
        self.asked_until = self.asked_until(now).max(Some(after(now, length)));
        let old_end = self.until(now).unwrap_or(now);
        *self.until.insert(old_end.max(now + length.min(LONGEST))) - old_end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn one_wild_hint_among_others_is_not_agreed() {
        let mut pause = Pause::default();
        let agreed = [2, 9_999, 3].map(|seconds| pause.on_hint(Instant::now(), Some(seconds * SECOND)));
        assert_eq!(agreed, [None, Some(2 * SECOND), Some(3 * SECOND)]);
    }

    #[test]
    fn an_acceptance_in_spite_of_a_hint_ends_the_pause_and_casts_doubt_on_the_next_hints() {
        let (mut pause, now, hint) = (Pause::default(), Instant::now(), Some(20 * SECOND));
        pause.on_hint(now, hint);
        pause.extend(now, 20 * SECOND);
        assert_eq!([now, now + SECOND].map(|sent| pause.on_acceptance(now + SECOND, sent)), [false, true]);
        assert_eq!((pause.until(now + SECOND), pause.on_hint(now + 2 * SECOND, hint)), (None, None));
    }

    #[test]
    fn a_pause_never_shrinks_and_never_passes_ten_minutes() {
        let (mut pause, now) = (Pause::default(), Instant::now());
        let growth = [5 * SECOND, SECOND, Duration::MAX].map(|length| pause.extend(now, length));
        assert_eq!(growth, [5 * SECOND, Duration::ZERO, 595 * SECOND]);
        assert!(pause.asked_until(now) > pause.until(now));
    }
}
