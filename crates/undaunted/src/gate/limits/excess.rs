//! Notices when refusals exceed the usual share, and measures what the target accepts meanwhile.
//!
//! This is Page's cumulative sum. The measure runs from one refusal to another: a limit has nothing
//! in hand at either, so what it accepted in between is its rate, however large a burst it allows.

use std::time::{Duration, Instant};

use super::sends::Outcome;
use super::share::Share;

/// The rise to look for: this share of what would have been accepted is refused as well.
const RISE: f64 = 0.2;
const LEAST_USUAL: f64 = 0.01;
/// The logarithm of the odds at which the rise is believed.
const ALARM: f64 = 9.0;
const SHORTEST_MEASURE: Duration = Duration::from_millis(250);
/// Past this many acceptances the older half fades, since the load may be changing. At a high rate it stays until the
/// newer half is long enough to measure.
const LONGEST_MEASURE: f64 = 100.0;

#[derive(Debug, Default)]
pub(super) struct Excess {
    score: f64,
    /// Since the score was last zero.
    stretch: Option<Stretch>,
    stops: Stops,
}

/// Pauses and openings of the gate. One on its own is an outage, whose length says nothing of a rate.
#[derive(Debug, Default, PartialEq)]
enum Stops {
    #[default]
    None,
    /// The first is under way, and its refusals are passed over.
    First,
    /// The target has come back from it. If it soon stops again, that is how it limits us.
    Resumed,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Stretch {
    began: Instant,
    latest: Instant,
    pub(super) share: Share,
    accepted_tokens: f64,
    /// The tokens of the first refusal. The target may have had nearly so many in hand.
    doubt: f64,
}

impl Excess {
    pub(super) fn observe(&mut self, outcome: Outcome, usual: f64) {
        if self.stops == Stops::First {
            self.stops = if outcome.refused { Stops::First } else { Stops::Resumed };
            return;
        }
        let usual = usual.max(LEAST_USUAL);
        let evidence = if outcome.refused { (1.0 + RISE * (1.0 - usual) / usual).ln() } else { (1.0 - RISE).ln() };
        self.score = (self.score + evidence).clamp(0.0, 2.0 * ALARM);
        if self.score > 0.0 {
            self.stretch.get_or_insert(Stretch::new(outcome)).add(outcome);
        } else if self.stretch.take().is_some() {
            self.stops = Stops::None;
        }
    }

    pub(super) fn on_stop(&mut self) {
        if self.stops == Stops::None {
            *self = Self { stops: Stops::First, ..Self::default() };
        }
    }

    pub(super) fn is_alarming(&self) -> bool {
        self.score >= ALARM
    }

    /// The stretch, if it has this many acceptances and is long enough to give a rate.
    pub(super) fn measure(&self, acceptances: u32) -> Option<Stretch> {
        self.stretch.filter(|stretch| stretch.accepted() >= acceptances.into() && stretch.length() >= SHORTEST_MEASURE)
    }
}

impl Stretch {
    fn new(Outcome { at, tokens, .. }: Outcome) -> Self {
        Self { began: at, latest: at, share: Share::default(), accepted_tokens: 0.0, doubt: tokens }
    }

    fn add(&mut self, Outcome { at, tokens, refused }: Outcome) {
        if self.accepted() > LONGEST_MEASURE && self.length() >= 2 * SHORTEST_MEASURE {
            self.began += self.length() / 2;
            self.share = Share { refused: self.share.refused / 2.0, sent: self.share.sent / 2.0 };
            (self.accepted_tokens, self.doubt) = (self.accepted_tokens / 2.0, 0.0);
        }
        self.share = Share { refused: self.share.refused + f64::from(refused), sent: self.share.sent + 1.0 };
        self.accepted_tokens += if refused { 0.0 } else { tokens };
        self.latest = at;
    }

    fn accepted(&self) -> f64 {
        self.share.sent - self.share.refused
    }

    fn length(&self) -> Duration {
        self.latest.saturating_duration_since(self.began)
    }

    /// Requests accepted a second; or, given a `unit`, so many tokens.
    pub(super) fn rate(&self, unit: Option<f64>) -> f64 {
        let tokens = self.accepted_tokens - self.doubt.min(self.accepted_tokens / 2.0);
        unit.map_or(self.accepted(), |unit| tokens / unit) / self.length().as_secs_f64()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ten sends a second, of 500 tokens each; `x` is a refusal.
    fn feed(excess: &mut Excess, from: Instant, outcomes: &str, usual: f64) {
        for (mark, nth) in outcomes.chars().zip(0..) {
            let at = from + Duration::from_millis(100) * nth;
            excess.observe(Outcome { at, tokens: 500.0, refused: mark == 'x' }, usual);
        }
    }

    #[test]
    fn the_rate_is_measured_from_the_first_refusal_and_not_from_the_burst_before_it() {
        let mut excess = Excess::default();
        feed(&mut excess, Instant::now(), &(".".repeat(500) + "x.x.x.x.x.x"), 0.0);
        assert!(excess.is_alarming());
        let stretch = excess.measure(5).unwrap();
        assert_eq!((stretch.rate(None), stretch.rate(Some(100.0))), (5.0, 20.0));
    }

    #[test]
    fn a_rate_of_thousands_a_second_is_measured_too() {
        let (mut excess, start) = (Excess::default(), Instant::now());
        for nth in 0..=20_000 {
            let at = start + Duration::from_micros(100) * nth;
            excess.observe(Outcome { at, tokens: 500.0, refused: nth % 2 == 0 }, 0.0);
        }
        assert_eq!(excess.measure(4).map(|stretch| (stretch.rate(None) / 100.0).round()), Some(50.0));
    }

    #[test]
    fn the_usual_share_of_refusals_raises_no_alarm() {
        let mut excess = Excess::default();
        feed(&mut excess, Instant::now(), &"x.".repeat(500), 0.5);
        assert!(!excess.is_alarming());
    }

    #[test]
    fn one_outage_gives_no_rate_but_a_cycle_of_stops_does() {
        let (mut excess, start) = (Excess::default(), Instant::now());
        let mut cycle = |second| {
            feed(&mut excess, start + Duration::from_secs(second), "..........x", 0.0);
            let rate = excess.measure(4).map(|stretch| stretch.rate(None));
            excess.on_stop();
            feed(&mut excess, start + Duration::from_secs(second + 2), "xxxxx", 0.0);
            rate
        };
        assert_eq!([0, 100, 105].map(&mut cycle), [None, None, Some(2.0)]);
    }
}
