//! Judges whether sending less has made refusals rarer, by Wald's sequential test.
//!
//! It ends as soon as the outcomes allow. That matters, since under noise each paced send is a delay for nothing.

use super::share::Share;

/// Refusals have eased if their share has fallen to this part of what it was.
const EASED_TO: f64 = 1.0 / 8.0;
/// The logarithm of the odds at which either verdict is given.
const CERTAINTY: f64 = 4.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Limit,
    Noise,
}

#[derive(Debug)]
pub(super) struct Trial {
    /// The share of refusals to expect of each verdict.
    if_noise: f64,
    if_limit: f64,
    /// In favour of a limit.
    score: f64,
    pub(super) share: Share,
}

impl Trial {
    /// `before` is the share of refusals so far, and `noise` the part of it that is known not to ease.
    pub(super) fn new(before: f64, noise: f64) -> Self {
        // A lower share would take too many sends to tell from none.
        let if_noise = before.clamp(0.25, 0.9);
        let if_limit = noise.clamp(EASED_TO * if_noise, if_noise / 2.0);
        Self { if_noise, if_limit, score: 0.0, share: Share::default() }
    }

    pub(super) fn observe(&mut self, refused: bool) -> Option<Verdict> {
        let likelihood = |share: f64| if refused { share } else { 1.0 - share };
        self.score += (likelihood(self.if_limit) / likelihood(self.if_noise)).ln();
        self.share.count(refused);
        (self.score.abs() >= CERTAINTY).then_some(if self.score > 0.0 { Verdict::Limit } else { Verdict::Noise })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of 1,000 trials: how many found a limit, and the mean number of sends that they took.
    fn trials(before: f64, during: f64) -> (usize, f64) {
        let (mut rng, mut sends) = (fastrand::Rng::with_seed(1), 0.0);
        let mut verdict = || {
            let mut trial = Trial::new(before, 0.0);
            let verdict = std::iter::repeat_with(|| trial.observe(rng.f64() < during)).flatten().next();
            sends += trial.share.sent;
            verdict
        };
        ((0..1000).filter(|_| verdict() == Some(Verdict::Limit)).count(), sends / 1000.0)
    }

    #[test]
    fn refusals_that_go_on_as_before_are_soon_found_to_be_noise() {
        for share in [0.25, 0.5, 0.8] {
            let (limits, sends) = trials(share, share);
            assert!(limits <= 25 && sends * share < 5.0, "{share}: {limits} limits after {sends} sends");
        }
    }

    #[test]
    fn refusals_that_all_but_stop_are_a_limit() {
        assert_eq!(trials(0.2, 0.0).0, 1000);
        assert!(trials(0.6, 0.05).0 >= 980);
    }
}
