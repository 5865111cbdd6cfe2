//! Time, as records hold it.

use std::time::{Duration, SystemTime};

/// Milliseconds: a length of time, or a moment since 1970 by the store's clock.
pub(crate) type Millis = u64;

pub(crate) const DAY: Millis = 24 * 60 * 60 * 1000;

/// A century is as good as for ever, and no store's numbers overflow with it.
pub(crate) fn millis(duration: Duration) -> Millis {
    duration.as_millis().min(u128::from(36_500 * DAY)) as Millis
}

pub(crate) fn moment(since_1970: Millis) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(since_1970)
}
