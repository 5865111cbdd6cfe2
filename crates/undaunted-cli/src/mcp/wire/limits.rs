//! What keeps the wrapper's memory bounded.

/// The largest message that passes, in bytes.
pub(crate) const LIMIT: usize = 64 << 20;

/// The most messages in hand at once, in each direction.
pub(crate) const MAX_IN_FLIGHT: usize = 10_000;

/// Says that `what` is past [`LIMIT`].
pub(crate) fn too_large(what: &str) -> String {
    format!("{what} is larger than the limit of {} MiB", LIMIT >> 20)
}
