//! One of the provider's limits, on requests or on tokens.

use std::time::Duration;

use undaunted::Allowance;

pub(super) struct Bucket {
    /// How much comes back each second.
    rate: f64,
    size: f64,
    /// It is filled at this interval, instead of steadily.
    window: Option<Duration>,
    level: f64,
    time: Duration,
    /// All that has been taken, and the times of the first and the latest taking.
    taken: Option<(f64, Duration, Duration)>,
}

impl Bucket {
    /// A full bucket. With a window, it holds one window's worth instead of `size`.
    pub(super) fn new(rate: f64, size: f64, window: Option<Duration>) -> Self {
        let size = window.map_or(size, |window| (rate * window.as_secs_f64()).max(1.0));
        Self { rate, size, window, level: size, time: Duration::ZERO, taken: None }
    }

    pub(super) fn advance(&mut self, time: Duration) {
        let gain = match self.window {
            None => (time - self.time).as_secs_f64() * self.rate,
            Some(_) if time - self.time >= self.time_until(self.size) => self.size,
            Some(_) => 0.0,
        };
        (self.level, self.time) = ((self.level + gain).min(self.size), time);
    }

    /// How long until `amount` fits; `None` if it does now. More than the whole bucket fits a full one.
    pub(super) fn wait_for(&self, amount: f64) -> Option<Duration> {
        let amount = amount.min(self.size);
        (self.level < amount).then(|| self.time_until(amount))
    }

    pub(super) fn take(&mut self, amount: f64) {
        self.level -= amount;
        let (before, first, _) = self.taken.unwrap_or((0.0, self.time, self.time));
        self.taken = Some((before + amount, first, self.time));
    }

    pub(super) fn allowance(&self) -> Allowance {
        Allowance::new(self.size as u64, self.level as u64, Some(self.time_until(self.size)))
    }

    /// What was taken, as a share of all that there was from the first taking to the last.
    pub(super) fn share_used(&self) -> Option<f64> {
        self.taken.map(|(taken, first, last)| taken / (self.size + self.rate * (last - first).as_secs_f64()))
    }

    fn time_until(&self, level: f64) -> Duration {
        match self.window {
            None => Duration::from_secs_f64((level - self.level).max(0.0) / self.rate),
            Some(window) => window - Duration::from_nanos_u128(self.time.as_nanos() % window.as_nanos()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_bucket_refills_steadily_up_to_its_size() {
        let mut bucket = Bucket::new(2.0, 10.0, None);
        bucket.take(10.0);
        bucket.advance(SECOND);
        assert_eq!((bucket.wait_for(2.0), bucket.wait_for(6.0)), (None, Some(2 * SECOND)));
        assert_eq!(bucket.allowance(), Allowance::new(10, 2, Some(4 * SECOND)));
        bucket.advance(100 * SECOND);
        assert_eq!(bucket.allowance().remaining, 10);
    }

    #[test]
    fn a_window_gives_nothing_back_until_it_ends() {
        let mut bucket = Bucket::new(2.0, 1.0, Some(10 * SECOND));
        bucket.advance(3 * SECOND);
        bucket.take(20.0);
        bucket.advance(9 * SECOND);
        assert_eq!(bucket.wait_for(1.0), Some(SECOND));
        bucket.advance(10 * SECOND);
        assert_eq!(bucket.wait_for(20.0), None);
    }
}
