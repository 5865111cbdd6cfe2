//! What the monitor has been told of a call that has not ended.

use std::sync::atomic::{AtomicBool, AtomicU32};

/// Each call keeps its own, so that the monitor need keep nothing for a call that meets no trouble.
#[derive(Default)]
pub(crate) struct Progress {
    /// A caller may be in line at several gates, so their counts cannot be added up.
    pub(super) is_waiting: AtomicBool,
    /// The number of the latest attempt whose failure is on a timeline already.
    pub(super) counted_up_to: AtomicU32,
}
