//! When to pace: on an excess of refusals, try sending less, and keep to that only if it helps.

use std::time::Instant;

use super::excess::{Excess, Stretch};
use super::pace::Pace;
use super::sends::Outcome;
use super::share::Share;
use super::spacing::Spacing;
use super::trial::{Trial, Verdict};

/// A trial's pace, as a part of the rate that was being accepted.
const TRIAL_PACE: f64 = 0.9;
/// The acceptances that a first trial's pace is measured on. After a failed trial, the next is measured on more.
const FIRST_MEASURE: u32 = 4;
/// After a trial has found only noise, another may begin after this many refusals. Each further such trial triples
/// that.
const REFUSALS_BEFORE_RETRIAL: u32 = 24;
/// With this share refused, a trial is short enough to be worth making though nothing else suggests a limit.
const HEAVY: f64 = 0.6;
/// The same in a fleet, where the spacing of one process's sends shows nothing.
const HEAVY_IN_A_FLEET: f64 = 0.25;
/// The part of the noise that is forgotten at each send that cannot confirm it.
const FADING: f64 = 1.0 / 300.0;
/// The share of refusals that a pace corrects by itself, without a new trial.
const OVERSHOOT: f64 = 0.08;
/// A pace that passed its trial is lifted after all if, over so many sends, it has this part of the former refusals.
const FAIR_SAMPLE: f64 = 30.0;
const NO_BETTER: f64 = 0.5;

#[derive(Debug, Default)]
pub(super) struct Control {
    pub(super) pace: Option<Pace>,
    trial: Option<Running>,
    excess: Excess,
    spacing: Spacing,
    /// The refusals of sends that were known to be within a limit.
    noise: Share,
    /// The share that was refused before there was a pace, and since.
    unpaced: f64,
    paced: Share,
    /// While pacing by size: the requests a second that were being accepted, and the small refusals less the others.
    by_count: (f64, i32),
    failed_trials: u32,
    /// The refusals still to come before there may be another trial.
    refusals_before_trial: u32,
}

#[derive(Debug)]
struct Running {
    trial: Trial,
    began: Instant,
}

impl Control {
    /// Outcomes come in the order sent.
    pub(super) fn observe(&mut self, now: Instant, outcome: Outcome) {
        let noise = self.noise();
        match (&mut self.trial, &mut self.pace) {
            (Some(running), Some(pace)) if outcome.at >= running.began => {
                pace.measure(outcome);
                self.paced.count(outcome.refused);
                match running.trial.observe(outcome.refused) {
                    Some(Verdict::Limit) => {
                        if pace.is_within_limit() {
                            self.noise.add(running.trial.share);
                        }
                        self.trial = None;
                    }
                    Some(Verdict::Noise) => self.give_up(),
                    None => {}
                }
            }
            (Some(_), _) => {}
            (None, Some(pace)) => {
                // Where the pace may be the cause, the noise is let fade, so that it is measured again.
                if pace.is_within_limit() {
                    self.noise.count(outcome.refused)
                } else {
                    self.noise.refused *= 1.0 - FADING
                }
                pace.observe(now, outcome, noise);
                self.excess.observe(outcome, 2.0 * noise + OVERSHOOT);
                self.paced.count(outcome.refused);
                if self.paced.sent >= FAIR_SAMPLE && self.paced.value() >= NO_BETTER * self.unpaced {
                    self.give_up();
                }
            }
            (None, None) => {
                self.refusals_before_trial = self.refusals_before_trial.saturating_sub(outcome.refused.into());
                self.spacing.observe(outcome);
                self.excess.observe(outcome, 0.0);
            }
        }
    }

    /// The gate has paused or opened.
    pub(super) fn on_stop(&mut self) {
        self.excess.on_stop();
    }

    pub(super) fn wants_trial(&self, is_in_fleet: bool) -> bool {
        let Some(stretch) = self.stretch().filter(|_| self.excess.is_alarming() && self.refusals_before_trial == 0)
        else {
            return false;
        };
        self.pace.is_some()
            || stretch.share.value() >= if is_in_fleet { HEAVY_IN_A_FLEET } else { HEAVY }
            || self.spacing.fits_a_limit(stretch.rate(None), stretch.rate(Some(1.0)))
    }

    /// Begins a trial, if it is known how much is being accepted. `unit` is as for a [`Pace`].
    pub(super) fn try_pacing(&mut self, now: Instant, unit: Option<f64>) {
        let Some(stretch) = self.stretch() else { return };
        let trial = Trial::new(stretch.share.value(), self.noise());
        self.trial = Some(Running { trial, began: now });
        if self.pace.is_none() {
            (self.unpaced, self.paced) = (stretch.share.value(), Share::default());
        }
        self.by_count = (stretch.rate(None), 0);
        let rate = TRIAL_PACE * stretch.rate(unit);
        self.pace = Some(Pace::new(now, rate, unit).following(self.pace.as_ref()));
        (self.excess, self.spacing, self.refusals_before_trial) = Default::default();
    }

    /// A pace by size sends small requests in quick succession, so if those are what is refused, the limit
    /// is on requests after all. Returns whether this refusal has shown that, and so changed the pace.
    pub(super) fn reconsider_unit(&mut self, now: Instant, tokens: f64) -> bool {
        let Some(unit) = self.pace.as_ref().and_then(Pace::unit) else { return false };
        let (rate, small) = &mut self.by_count;
        *small = (*small + if tokens < unit / 3.0 { 1 } else { -1 }).max(-4);
        if *small >= 2 {
            self.pace = Some(Pace::new(now, TRIAL_PACE * *rate, None));
        }
        *small >= 2
    }

    /// The pace holds nobody back.
    pub(super) fn lift(&mut self) {
        (self.pace, self.trial) = (None, None);
    }

    fn stretch(&self) -> Option<Stretch> {
        self.excess.measure(FIRST_MEASURE << self.failed_trials.min(3))
    }

    /// It errs on the low side while there is little to go by.
    fn noise(&self) -> f64 {
        ((self.noise.refused - 1.0) / (self.noise.sent + 10.0)).clamp(0.0, 0.4)
    }

    fn give_up(&mut self) {
        self.refusals_before_trial = REFUSALS_BEFORE_RETRIAL * 3_u32.pow(self.failed_trials.min(4));
        (self.failed_trials, self.excess, self.noise) =
            (self.failed_trials.saturating_add(1), Excess::default(), Share::default());
        self.lift();
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Offers 100 sends a second for a minute. Returns the share that were refused, and the number sent.
    fn drive(control: &mut Control, now: &mut Instant, mut refuses: impl FnMut(Instant) -> bool) -> (f64, u32) {
        let (end, mut refusals, mut sent) = (*now + Duration::from_secs(60), 0.0, 0);
        let mut rng = fastrand::Rng::with_seed(3);
        while *now < end {
            *now = control
                .pace
                .as_ref()
                .map_or(*now, |pace| pace.due(1.0))
                .max(*now + Duration::from_micros(rng.u64(..20_000)));
            control.pace.iter_mut().for_each(|pace| pace.on_send(*now, 1.0));
            let refused = refuses(*now);
            control.observe(*now, Outcome { at: *now, tokens: 1.0, refused });
            if refused && control.wants_trial(false) {
                control.try_pacing(*now, None);
            }
            (refusals, sent) = (refusals + f64::from(refused), sent + 1);
        }
        (refusals / f64::from(sent), sent)
    }

    /// Accepts 20 a second, and 10 at once.
    fn limit() -> impl FnMut(Instant) -> bool {
        let (interval, mut full_at) = (Duration::from_millis(50), Instant::now());
        move |at| {
            let refuses = full_at > at + 9 * interval;
            full_at = if refuses { full_at } else { full_at.max(at) + interval };
            refuses
        }
    }

    #[test]
    fn a_limit_is_paced() {
        let (share, sent) = drive(&mut Control::default(), &mut Instant::now(), limit());
        assert!(share < 0.05 && sent > 1150, "{share} of {sent}");
    }

    #[test]
    fn a_pace_by_size_that_gets_small_requests_refused_becomes_one_by_count() {
        let now = Instant::now();
        let paced =
            || Control { pace: Some(Pace::new(now, 1.0, Some(9e3))), by_count: (10.0, 0), ..Control::default() };
        let rate_after = |refused: [f64; 3]| {
            let mut control = paced();
            refused.iter().for_each(|tokens| _ = control.reconsider_unit(now, *tokens));
            control.pace.unwrap().rate()
        };
        assert_eq!([[1e3, 5e4, 1e3], [1e3, 2e3, 1e3]].map(rate_after), [1.0, 9.0]);
    }

    #[test]
    fn noise_is_not_whatever_its_share() {
        for share in [0.02, 0.1, 0.3, 0.6] {
            let mut rng = fastrand::Rng::with_seed(1);
            let (_, sent) = drive(&mut Control::default(), &mut Instant::now(), |_| rng.f64() < share);
            assert!(sent > 5800, "{share}: {sent}");
        }
    }

    #[test]
    fn a_limit_that_begins_amid_noise_is_found_and_used_in_full() {
        let (mut control, mut now, mut rng) = (Control::default(), Instant::now(), fastrand::Rng::with_seed(1));
        drive(&mut control, &mut now, |_| rng.f64() < 0.1);
        let mut limit = limit();
        let (share, sent) = drive(&mut control, &mut now, |at| rng.f64() < 0.1 || limit(at));
        assert!(share < 0.3 && (1.0 - share) * f64::from(sent) > 1100.0, "{share} of {sent}");
    }
}
