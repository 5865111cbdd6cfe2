//! A clock for a binding's calls, whose waits its user's tests can skip.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::clock::{Clock, Tokio};

/// Tokio's clock, ahead by the waits that have been skipped. Each call has its own.
#[derive(Debug, Default)]
pub struct SkippingClock {
    /// In nanoseconds.
    ahead: AtomicU64,
    /// Set if waits are skipped. Later calls start from there, or they would find gates paused that are not.
    furthest: Option<&'static AtomicU64>,
}

impl SkippingClock {
    /// It starts as far ahead as the `furthest` clock has gone, in nanoseconds.
    pub fn new(furthest: &'static AtomicU64, skips_waits: bool) -> Self {
        Self { ahead: furthest.load(Relaxed).into(), furthest: skips_waits.then_some(furthest) }
    }

    /// The time on this clock.
    pub fn time(&self) -> Instant {
        Tokio.now() + self.lead()
    }

    fn lead(&self) -> Duration {
        Duration::from_nanos(self.ahead.load(Relaxed))
    }
}

impl Clock for SkippingClock {
    fn now(&self) -> Instant {
        self.time()
    }

    fn sleep_until(&self, at: Instant) -> impl Future<Output = ()> {
        Tokio.sleep_until(at.checked_sub(self.lead()).unwrap_or_else(|| Tokio.now()))
    }

    fn skip_to(&self, at: Instant) -> bool {
        let Some(furthest) = self.furthest else { return false };
        let Ok(ahead) = u64::try_from(at.saturating_duration_since(Tokio.now()).as_nanos()) else { return false };
        furthest.fetch_max(ahead, Relaxed);
        self.ahead.fetch_max(ahead, Relaxed) < ahead
    }
}
