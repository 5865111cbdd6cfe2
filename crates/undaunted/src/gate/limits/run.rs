//! Judges whether a run of refusals is more than chance, given how often the target has lately refused.

use std::time::{Duration, Instant};

use super::share::Share;

const SHORTEST_TELLING: u32 = 3;
/// How often chance may pass for evidence, in the time that one call takes.
const FALSE_ALARMS: f64 = 0.01;
/// What is assumed of a target that is not known yet.
const PRIOR: Share = Share { refused: 0.5, sent: 6.0 };
/// The rest of a longer run is an outage or a spent limit, and says nothing of how often chance refuses.
const LONGEST_BY_CHANCE: u32 = 8;

#[derive(Debug)]
pub(super) struct Runs {
    /// Before the present run.
    share: Share,
    length: u32,
    began: Option<Instant>,
}

impl Runs {
    /// For a target that has accepted so many sends without a refusal.
    pub(super) fn after(accepted: u64) -> Self {
        let mut share = Share::default();
        // A fault may have only just begun, so the good times before it count for little.
        share.add(Share { refused: 0.0, sent: accepted.min(30) as f64 });
        Self { share, length: 0, began: None }
    }

    /// Outcomes come in the order sent.
    pub(super) fn observe(&mut self, at: Instant, refused: bool) {
        if refused {
            self.length = self.length.saturating_add(1);
            self.began.get_or_insert(at);
        } else {
            let refused = f64::from(std::mem::take(&mut self.length).min(LONGEST_BY_CHANCE));
            self.share.add(Share { refused, sent: refused + 1.0 });
            self.began = None;
        }
    }

    /// The run that ends with the latest outcome.
    pub(super) fn length(&self) -> u32 {
        self.length
    }

    pub(super) fn age(&self, now: Instant) -> Duration {
        self.began.map_or(Duration::ZERO, |began| now.saturating_duration_since(began))
    }

    /// The chance of so many refusals in a row. Each makes the next more likely, since the share may have risen.
    pub(super) fn chance(&self, length: u32) -> f64 {
        let (refused, sent) = (self.share.refused + PRIOR.refused, self.share.sent + PRIOR.sent);
        (0..length.min(256)).map(f64::from).map(|nth| (refused + nth) / (sent + nth)).product()
    }

    /// A larger `crowd` meets more runs by chance, so it takes a longer one to tell.
    pub(super) fn is_telling(&self, length: u32, crowd: usize) -> bool {
        length >= SHORTEST_TELLING && self.chance(length) * (crowd.max(1) as f64) < FALSE_ALARMS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shortest_telling(runs: &Runs, crowd: usize) -> u32 {
        (1..).find(|length| runs.is_telling(*length, crowd)).unwrap()
    }

    fn refusing_one_in(period: u32) -> Runs {
        let mut runs = Runs::after(0);
        (1..=1000).for_each(|nth| runs.observe(Instant::now(), nth % period == 1));
        runs
    }

    #[test]
    fn a_few_refusals_in_a_row_tell_of_a_target_that_seldom_refuses() {
        assert_eq!([Runs::after(0), Runs::after(1000)].map(|runs| shortest_telling(&runs, 1)), [3, 3]);
    }

    #[test]
    fn it_takes_more_of_a_noisy_target_and_more_again_in_a_crowd() {
        let lengths =
            [(100, 1), (2, 1), (2, 1000)].map(|(one_in, crowd)| shortest_telling(&refusing_one_in(one_in), crowd));
        assert!(lengths[0] < lengths[1] && lengths[1] < lengths[2], "{lengths:?}");
    }

    #[test]
    fn an_outage_is_not_remembered_as_noise() {
        let mut runs = refusing_one_in(100);
        (0..=500).for_each(|nth| runs.observe(Instant::now(), nth < 500));
        assert!(runs.share.value() < 0.06, "{runs:?}");
    }
}
