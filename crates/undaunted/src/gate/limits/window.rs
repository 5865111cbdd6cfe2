//! Recognises a limit that starts afresh at fixed times, and gives nothing back in between.
//!
//! Each request puts off the time at which a bucket will be full again. It does not move the end of a window.

use std::time::{Duration, Instant};

use crate::time::after;

/// Resets are often rounded to whole seconds.
const ROUNDING: Duration = Duration::from_millis(1500);
/// With a reset this far off, using a quarter of a bucket would move it by more than rounding.
const SHORTEST_TELLING: Duration = Duration::from_secs(8);

#[derive(Debug, Default)]
pub(super) struct Window {
    /// The first reading that named the present end: that end, and the share of the limit that remained.
    first: Option<(Instant, f64)>,
    pub(super) is_fixed: bool,
}

impl Window {
    /// Readings come in the order sent. `left` is a share of the limit.
    pub(super) fn observe(&mut self, sent: Instant, left: f64, reset: Duration) {
        let end = after(sent, reset);
        match self.first {
            Some((first, before)) if end.max(first) - end.min(first) <= ROUNDING => {
                self.is_fixed |= before - left >= 0.25
            }
            _ => self.first = (reset >= SHORTEST_TELLING).then_some((end, left)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_that_stays_put_while_the_limit_is_used_is_a_window() {
        let is_fixed = |reset: fn(f64) -> f64| {
            let (mut window, now) = (Window::default(), Instant::now());
            [0.8, 0.6, 0.4, 0.2]
                .into_iter()
                .for_each(|left| window.observe(now, left, Duration::from_secs_f64(reset(left))));
            window.is_fixed
        };
        assert_eq!(
            [is_fixed(|_| 40.0), is_fixed(|left| 60.0 * (1.0 - left)), is_fixed(|left| 1.0 - left)],
            [true, false, false]
        );
    }
}
