//! The arithmetic of waiting between attempts.

use std::time::Duration;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

/// How the wait grows from one retry to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Backoff {
    /// 1, 1, 1, … times `initial_delay`.
    Fixed,
    /// 1, 2, 3, … times `initial_delay`.
    Linear,
    /// 1, f, f², … times `initial_delay`, where f is `backoff_factor`.
    Exponential,
}

/// How a wait is randomised, so that callers who failed together do not return together.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Jitter {
    /// The exact wait.
    None,
    /// Anywhere from nothing to the wait.
    Full,
    /// Anywhere from half the wait to all of it.
    Equal,
    /// Anywhere from `initial_delay` to three times the previous wait, whatever `backoff` is.
    Decorrelated,
    /// Within a quarter of the wait, either way.
    Proportional,
}

/// The backoff settings in force for one kind of failure.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Curve {
    pub(super) backoff: Backoff,
    pub(super) initial: Duration,
    pub(super) factor: f64,
    pub(super) max: Duration,
    pub(super) jitter: Jitter,
}

impl Curve {
    /// The wait before retry number `retry`, from 0, without jitter.
    pub(crate) fn base(&self, retry: u32) -> Duration {
        let times = match self.backoff {
            Backoff::Linear => f64::from(retry) + 1.0,
            Backoff::Exponential if self.factor > 0.0 => self.factor.powf(f64::from(retry)).min(f64::MAX),
            Backoff::Exponential | Backoff::Fixed => 1.0,
        };
        self.scaled(self.initial, times)
    }

    /// The wait before retry number `retry`, given the wait before the last one.
    pub(crate) fn delay(&self, retry: u32, previous: Duration, rng: &mut Rng) -> Duration {
        let base = self.base(retry);
        // The range is capped before the draw. Capping the draw would bunch callers at the cap.
        let (low, high) = match self.jitter {
            Jitter::None => return base,
            Jitter::Full => (Duration::ZERO, base),
            Jitter::Equal => (base / 2, base),
            Jitter::Decorrelated => (self.initial.min(self.max), self.scaled(previous.max(self.initial), 3.0)),
            Jitter::Proportional => (self.scaled(base, 0.75), self.scaled(base, 1.25)),
        };
        low.saturating_add(self.scaled(high.saturating_sub(low), rng.f64())).min(high)
    }

    fn scaled(&self, duration: Duration, times: f64) -> Duration {
        Duration::try_from_secs_f64(duration.as_secs_f64() * times).map_or(self.max, |scaled| scaled.min(self.max))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const CAP: Duration = Duration::from_secs(60);
    const PLAIN: Curve =
        Curve { backoff: Backoff::Exponential, initial: SECOND, factor: 2.0, max: CAP, jitter: Jitter::None };

    fn seconds(curve: Curve, count: u32) -> Vec<f64> {
        (0..count).map(|retry| curve.base(retry).as_secs_f64()).collect()
    }

    fn draws(jitter: Jitter, retry: u32, previous: Duration) -> Vec<f64> {
        let mut rng = Rng::with_seed(7);
        let mut draws: Vec<_> =
            (0..1000).map(|_| Curve { jitter, ..PLAIN }.delay(retry, previous, &mut rng).as_secs_f64()).collect();
        draws.sort_by(f64::total_cmp);
        draws
    }

    #[test]
    fn each_backoff_grows_as_named() {
        assert_eq!(seconds(Curve { backoff: Backoff::Fixed, ..PLAIN }, 3), [1.0, 1.0, 1.0]);
        assert_eq!(seconds(Curve { backoff: Backoff::Linear, ..PLAIN }, 4), [1.0, 2.0, 3.0, 4.0]);
        assert_eq!(seconds(PLAIN, 5), [1.0, 2.0, 4.0, 8.0, 16.0]);
        assert_eq!(seconds(Curve { factor: 1.5, ..PLAIN }, 3), [1.0, 1.5, 2.25]);
    }

    #[test]
    fn a_huge_retry_number_waits_the_cap() {
        for retry in [64, 1025, u32::MAX] {
            assert_eq!(PLAIN.base(retry), CAP);
            assert_eq!(Curve { backoff: Backoff::Linear, ..PLAIN }.base(retry), CAP);
            assert_eq!(Curve { initial: Duration::ZERO, ..PLAIN }.base(retry), Duration::ZERO);
        }
    }

    #[test]
    fn each_jitter_is_uniform_over_its_range() {
        let ranges = [
            (Jitter::Full, 0.0, 8.0),
            (Jitter::Equal, 4.0, 8.0),
            (Jitter::Proportional, 6.0, 10.0),
            (Jitter::Decorrelated, 1.0, 12.0),
        ];
        for (jitter, low, high) in ranges {
            let draws = draws(jitter, 3, 4 * SECOND);
            assert!(draws[0] >= low && draws[999] <= high, "{jitter:?}");
            for tenth in 1..10 {
                let share = (draws[tenth * 100] - low) / (high - low);
                assert!((share - tenth as f64 / 10.0).abs() < 0.05, "{jitter:?} at decile {tenth}: {share}");
            }
        }
    }

    #[test]
    fn a_thousand_callers_at_the_cap_spread_out_below_it() {
        let full = draws(Jitter::Full, 20, CAP);
        assert!(full[999] - full[0] >= 30.0);
        for jitter in [Jitter::Full, Jitter::Equal, Jitter::Proportional, Jitter::Decorrelated] {
            let draws = draws(jitter, 20, CAP);
            assert!(draws[999] <= 60.0 && draws[900] < 59.0, "{jitter:?} bunches at the cap");
        }
    }
}
