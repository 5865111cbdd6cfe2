//! How long a target's answers have lately taken.

use std::time::Duration;

const REMEMBERED: usize = 256;
/// Between this many answers and the next, only a new slowest changes the estimate.
const RECOMPUTE_EVERY: usize = 16;

#[derive(Debug, Default)]
pub(super) struct AnswerTimes {
    /// In milliseconds, as a ring.
    latest: Vec<u32>,
    seen: usize,
    slow: u32,
}

impl AnswerTimes {
    pub(super) fn push(&mut self, took: Duration) {
        let millis = took.as_millis().try_into().unwrap_or(u32::MAX);
        match self.latest.get_mut(self.seen % REMEMBERED) {
            Some(oldest) => *oldest = millis,
            None => self.latest.push(millis),
        }
        self.seen += 1;
        if millis > self.slow || self.seen.is_multiple_of(RECOMPUTE_EVERY) {
            let mut times = self.latest.clone();
            self.slow = *times.select_nth_unstable_by(self.latest.len() / 100, |a, b| b.cmp(a)).1;
        }
    }

    pub(super) fn len(&self) -> usize {
        self.latest.len()
    }

    /// The time that about one answer in a hundred exceeds.
    pub(super) fn slow(&self) -> Option<Duration> {
        (self.seen > 0).then(|| Duration::from_millis(self.slow.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_freak_among_hundreds_is_ignored_and_old_times_are_forgotten() {
        let mut times = AnswerTimes::default();
        times.push(Duration::from_secs(60));
        assert_eq!(times.slow(), Some(Duration::from_secs(60)));
        (0..200).for_each(|_| times.push(Duration::from_secs(2)));
        assert_eq!(times.slow(), Some(Duration::from_secs(2)));
        (0..300).for_each(|_| times.push(Duration::from_secs(1)));
        assert_eq!(times.slow(), Some(Duration::from_secs(1)));
    }
}
