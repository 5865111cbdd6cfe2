//! Adding to an [`Instant`] panics on overflow, and durations here come from users and servers.

use std::time::{Duration, Instant};

const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// `duration` after `instant`, or a time that never comes.
#[inline]
pub(crate) fn after(instant: Instant, duration: Duration) -> Instant {
    instant + duration.min(CENTURY)
}

/// The earlier of two times, where `None` is never.
pub(crate) fn earlier(a: Option<Instant>, b: Option<Instant>) -> Option<Instant> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.min(b)),
        _ => a.or(b),
    }
}
