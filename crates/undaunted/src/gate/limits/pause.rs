//! How long everyone waits, once refusals are known not to be chance.

use std::time::{Duration, Instant};

use crate::time::after;

/// One wild hint must not shut a target for good. The caller that got it still obeys it in full.
const LONGEST: Duration = Duration::from_secs(10 * 60);
/// Whatever the hints say, a run of refusals pauses for this part of its length so far, within these bounds.
const PART_OF_RUN: u32 = 8;
const UNASKED: (Duration, Duration) = (Duration::from_millis(500), Duration::from_secs(8));

#[derive(Debug, Default)]
pub(super) struct Pause {
    until: Option<Instant>,
    /// When the target said to come back, which may be later.
    asked_until: Option<Instant>,
    previous_hint: Option<Duration>,
}

impl Pause {
    pub(super) fn until(&self, now: Instant) -> Option<Instant> {
        self.until.filter(|until| *until > now)
    }

    /// While it lasts, when the target is expected to accept requests again.
    pub(super) fn asked_until(&self, now: Instant) -> Option<Instant> {
        self.until(now).and(self.asked_until)
    }

    /// The part of this hint that the one before it agrees with.
    pub(super) fn agreed(&mut self, hint: Option<Duration>) -> Option<Duration> {
        std::mem::replace(&mut self.previous_hint, hint).min(hint)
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
        let agreed = [2, 9_999, 3].map(|seconds| pause.agreed(Some(seconds * SECOND)));
        assert_eq!(agreed, [None, Some(2 * SECOND), Some(3 * SECOND)]);
    }

    #[test]
    fn a_pause_never_shrinks_and_never_passes_ten_minutes() {
        let (mut pause, now) = (Pause::default(), Instant::now());
        let growth = [5 * SECOND, SECOND, Duration::MAX].map(|length| pause.extend(now, length));
        assert_eq!(growth, [5 * SECOND, Duration::ZERO, 595 * SECOND]);
        assert!(pause.asked_until(now) > pause.until(now));
    }
}
