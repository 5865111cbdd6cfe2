//! A call's clock, which a user's tests can move past its waits.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use undaunted::driver::SkippingClock;

use crate::error::InvalidInput;

/// How far skipped waits have put any call's clock ahead, in nanoseconds. New calls start from
/// there, or they would find gates paused until a time that others have already passed.
static SKIPPED: AtomicU64 = AtomicU64::new(0);

/// The clock for a call that the library's own loop runs, which agrees with those of this crate's calls.
pub fn driver_clock(skips_waits: bool) -> SkippingClock {
    SkippingClock::new(&SKIPPED, skips_waits)
}

pub(crate) struct Clock {
    ahead: u64,
}

impl Clock {
    pub(crate) fn new() -> Self {
        Self { ahead: SKIPPED.load(Ordering::Relaxed) }
    }

    /// For when the gates are forgotten, and with them every time that a clock has given.
    pub(crate) fn reset() {
        SKIPPED.store(0, Ordering::Relaxed);
    }

    pub(crate) fn now(&self) -> Instant {
        Instant::now() + Duration::from_nanos(self.ahead)
    }

    pub(crate) fn seconds_until(&self, at: Instant) -> f64 {
        at.saturating_duration_since(self.now()).as_secs_f64()
    }

    pub(crate) fn skip_to(&mut self, at: Instant, for_everyone: bool) -> Result<(), InvalidInput> {
        let left = u64::try_from(at.saturating_duration_since(self.now()).as_nanos());
        let left = left.map_err(|_| InvalidInput::new("a wait of centuries cannot be skipped"))?;
        self.ahead = self.ahead.saturating_add(left);
        if for_everyone {
            SKIPPED.fetch_max(self.ahead, Ordering::Relaxed);
        }
        Ok(())
    }
}
