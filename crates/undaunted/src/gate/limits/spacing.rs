//! Looks for the mark of a limit in how refused sends were spaced, which costs no experiment.
//!
//! A limit refuses only what comes too soon after the last request that it accepted. Noise takes no notice of
//! that, and when callers come at random, one in three of its refusals follows a gap that a limit would have honoured.

use std::collections::VecDeque;
use std::time::Instant;

use super::sends::Outcome;

/// So many refusals in a row all came too soon by chance about once in five thousand times.
const TELLING: usize = 24;
/// Allows for error in the rate, and for delays on the way to the target.
const MARGIN: f64 = 1.2;

#[derive(Debug, Default)]
pub(super) struct Spacing {
    last_accepted: Option<Instant>,
    /// For the latest refusals: the seconds since an accepted send, and the tokens asked for.
    refusals: VecDeque<(f64, f64)>,
}

impl Spacing {
    pub(super) fn observe(&mut self, Outcome { at, tokens, refused }: Outcome) {
        if !refused {
            self.last_accepted = Some(at);
        } else if let Some(last) = self.last_accepted {
            self.refusals.truncate(TELLING - 1);
            self.refusals.push_front((at.saturating_duration_since(last).as_secs_f64(), tokens));
        }
    }

    /// Whether a limit of so many requests a second, or of so many tokens, explains all the latest refusals.
    pub(super) fn fits_a_limit(&self, requests: f64, tokens: f64) -> bool {
        self.refusals.len() == TELLING
            && (self.refusals.iter().all(|(gap, _)| gap * requests < MARGIN)
                || self.refusals.iter().all(|(gap, cost)| gap * tokens < MARGIN * cost))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Of the refusals among sends that come at random, 12 a second: the share at which 10 a second seemed the limit.
    fn share_that_fit(mut refuses: impl FnMut(f64) -> bool) -> f64 {
        let (mut spacing, mut rng, start) = (Spacing::default(), fastrand::Rng::with_seed(1), Instant::now());
        let (mut time, mut fits, mut refusals) = (0.0, 0.0, 0.0);
        for _ in 0..20_000 {
            time -= (1.0 - rng.f64()).ln() / 12.0;
            let refused = refuses(time);
            spacing.observe(Outcome { at: start + Duration::from_secs_f64(time), tokens: 1.0, refused });
            fits += f64::from(refused && spacing.fits_a_limit(10.0, 10.0));
            refusals += f64::from(refused);
        }
        fits / refusals
    }

    #[test]
    fn a_limit_is_told_from_noise_that_refuses_as_many() {
        let (mut full_at, mut rng) = (0.0_f64, fastrand::Rng::with_seed(2));
        let limit = share_that_fit(|time| {
            let refuses = full_at > time + 0.9;
            full_at = if refuses { full_at } else { full_at.max(time) + 0.1 };
            refuses
        });
        let noise = share_that_fit(|_| rng.f64() < 1.0 / 6.0);
        assert!(limit > 0.99 && noise < 0.01, "{limit} and {noise}");
    }
}
