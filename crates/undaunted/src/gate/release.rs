//! Lets the waiters go gradually after a recovery or a pause.

use std::time::{Duration, Instant};

/// Sends a second at first, however few are waiting.
const SLOWEST: f64 = 20.0;
const LONGEST: Duration = Duration::from_secs(10);

/// A rate that starts at the number of waiters a second and doubles each second, so that it soon
/// holds nobody back.
#[derive(Debug, Default)]
pub(super) struct Release {
    /// `None` unless a release is under way.
    first_rate: Option<f64>,
    began: Option<Instant>,
    /// The gate opened again during the last release, so the crowd itself may be the trouble.
    relapsed: bool,
    /// Its first rate is yet to be set, by how many have gathered when the pause ends.
    follows_pause: bool,
    /// It doubles twice a second, since a rate limit says at once when it has had enough.
    is_fast: bool,
}

impl Release {
    pub(super) fn on_close(&mut self, waiters: usize) {
        self.first_rate = Some(if self.relapsed { SLOWEST } else { SLOWEST.max(waiters as f64) });
    }

    pub(super) fn on_open(&mut self) {
        *self = Self { relapsed: self.first_rate.is_some(), ..Self::default() };
    }

    /// The target has just said that it has little in hand, so this release is gentler than one after an outage.
    pub(super) fn on_pause(&mut self) {
        let relapsed = self.relapsed || self.began.is_some();
        *self = Self { first_rate: Some(SLOWEST), began: None, relapsed, follows_pause: true, is_fast: true };
    }

    /// Begins a release at this rate, or at the slowest.
    pub(super) fn begin(&mut self, rate: f64) {
        *self = Self { first_rate: Some(SLOWEST.max(rate)), ..Self::default() };
    }

    /// Sends a second, while a release lasts.
    #[inline]
    pub(super) fn rate(&mut self, now: Instant, waiters: usize) -> Option<f64> {
        let first_rate = self.first_rate.as_mut()?;
        if std::mem::take(&mut self.follows_pause) && !self.relapsed {
            *first_rate = SLOWEST.max(waiters as f64 / 2.0);
        }
        let first_rate = *first_rate;
        let elapsed = now.saturating_duration_since(*self.began.get_or_insert(now));
        if waiters == 0 || elapsed >= LONGEST {
            *self = Self::default();
            return None;
        }
        Some(first_rate * (elapsed.as_secs_f64() * if self.is_fast { 2.0 } else { 1.0 }).exp2())
    }
}
