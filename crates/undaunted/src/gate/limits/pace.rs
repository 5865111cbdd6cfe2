//! Spaces sends to suit a limit, and follows the limit as it moves.
//!
//! The pace falls a little at a refusal, and creeps up between them. As in TCP's CUBIC, it stays
//! long near a rate that refusals have confirmed, and then leaves it fast, in case the limit has gone.

use std::time::{Duration, Instant};

use super::sends::Outcome;
use crate::time::after;

/// What a refusal takes off the pace at least, and at most.
const CUT: f64 = 0.03;
const DEEPEST_CUT: f64 = 0.3;
/// The part of the measured rate that a refusal brings it back to. Sizes are only estimates, so they need more room.
const AIM: (f64, f64) = (0.993, 0.94);
/// A confirmed pace stays nearly level for this long, or this many sends if that is more, but no longer than that.
const PLATEAU: Duration = Duration::from_secs(10);
const PLATEAU_SENDS: f64 = 30.0;
const LONGEST_PLATEAU: Duration = Duration::from_secs(120);
/// A new pace has this part of the plateau, and each refusal that confirms it doubles that.
const FIRST_CONFIDENCE: f64 = 1.0 / 8.0;
/// The most that it grows at one send, and in one second, as logarithms.
const FASTEST_GROWTH: (f64, f64) = (0.2, 0.7);
/// Fewer acceptances than this between two refusals give no rate.
const SHORTEST_LAP: f64 = 8.0;
/// Stray refusals cannot take the pace below this part of a rate that the target has accepted.
const FLOOR: f64 = 0.92;
/// Refusals up to `EXCUSED` times the usual noise do not cut the pace, since a wasted request costs less than an unused
/// limit. At most `MOST_EXCUSED` are saved up.
const EXCUSED: f64 = 3.0;
const MOST_EXCUSED: f64 = 4.0;
/// A new pace first lets the target regain so many requests, as a margin for error.
const FIRST_GAP: f64 = 1.0;
/// How far sends may bunch, which makes up for timers that fire late.
const SLACK: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub(super) struct Pace {
    /// Typical requests a second.
    rate: f64,
    floor: f64,
    /// The tokens of a typical request, if each is paced by its size.
    unit: Option<f64>,
    /// When the latest send was due.
    latest: Instant,
    confidence: f64,
    /// The latest cut, and the acceptances since.
    cut_at: Instant,
    accepted: f64,
    lap: Lap,
    /// The rate of the latest lap.
    measured: f64,
    /// How many refusals may yet be put down to noise.
    excused: f64,
}

/// The time since a refusal, and what has been accepted in it.
#[derive(Debug, Clone, Copy)]
struct Lap {
    began: Instant,
    accepted: f64,
    /// The refused request's weight. The target may have had nearly that in hand.
    doubt: f64,
}

impl Pace {
    /// For a target that has just been refusing, and so has nothing in hand.
    pub(super) fn new(now: Instant, rate: f64, unit: Option<f64>) -> Self {
        let (confidence, lap) = (FIRST_CONFIDENCE, Lap { began: now, accepted: 0.0, doubt: 1.0 });
        let latest = after(now, Duration::try_from_secs_f64(FIRST_GAP / rate).unwrap_or_default().min(PLATEAU));
        // A rate in tokens that was measured on a few requests may be far out.
        let floor = if unit.is_some() { rate / 2.0 } else { rate };
        Self { rate, floor, unit, latest, confidence, cut_at: now, accepted: 0.0, lap, measured: rate, excused: 0.0 }
    }

    /// The limit that an `earlier` pace had found is confirmed once more.
    pub(super) fn following(self, earlier: Option<&Self>) -> Self {
        Self { confidence: earlier.map_or(self.confidence, |earlier| earlier.confidence), ..self }
    }

    pub(super) fn rate(&self) -> f64 {
        self.rate
    }

    pub(super) fn unit(&self) -> Option<f64> {
        self.unit
    }

    /// Whether it is below a rate that the target has accepted.
    pub(super) fn is_within_limit(&self) -> bool {
        self.rate <= self.floor * (1.0 + 2.0 * CUT)
    }

    /// A request waits for its own cost before it goes, since the target must have that much in hand.
    pub(super) fn due(&self, tokens: f64) -> Instant {
        after(self.latest, self.time_for(tokens))
    }

    pub(super) fn on_send(&mut self, now: Instant, tokens: f64) {
        let due = self.due(tokens);
        self.latest = if due <= now && now - due < SLACK { due } else { now };
    }

    /// A request has turned out to cost this many more tokens, or fewer, than it was paced for.
    pub(super) fn correct(&mut self, tokens: f64) {
        if self.unit.is_some() {
            let time = self.time_for(tokens.abs()).min(PLATEAU);
            let corrected = if tokens > 0.0 { self.latest.checked_add(time) } else { self.latest.checked_sub(time) };
            self.latest = corrected.unwrap_or(self.latest);
        }
    }

    /// Counts an outcome towards the target's rate, and leaves the pace as it is.
    pub(super) fn measure(&mut self, outcome: Outcome) {
        self.lap.accepted += if outcome.refused { 0.0 } else { self.weight(outcome.tokens) };
    }

    /// `noise` is the share of sends that are refused at any pace.
    pub(super) fn observe(&mut self, now: Instant, outcome: Outcome, noise: f64) {
        self.measure(outcome);
        if !outcome.refused {
            self.on_acceptance(self.weight(outcome.tokens), noise);
        } else if self.excused >= 1.0 {
            self.excused -= 1.0;
        } else if outcome.at >= self.cut_at {
            self.on_refusal(now, outcome, noise);
        }
    }

    fn on_acceptance(&mut self, weight: f64, noise: f64) {
        self.accepted += weight;
        let sends = (self.measured * PLATEAU.as_secs_f64()).max(PLATEAU_SENDS);
        let plateau = (self.confidence * sends.min(self.measured * LONGEST_PLATEAU.as_secs_f64())).max(4.0);
        let probe = (1.0 + 2.0 * (self.accepted / plateau).powi(4)) / plateau;
        self.excused = (self.excused + EXCUSED * noise / (1.0 - noise)).min(MOST_EXCUSED);
        let growth = CUT * weight * probe;
        self.rate *= growth.min(FASTEST_GROWTH.0).min(weight * FASTEST_GROWTH.1 / self.rate).exp();
    }

    fn on_refusal(&mut self, now: Instant, outcome: Outcome, noise: f64) {
        if self.lap.accepted >= SHORTEST_LAP && self.lap.began < outcome.at {
            let next = Lap { began: outcome.at, accepted: 0.0, doubt: self.weight(outcome.tokens) };
            let lap = std::mem::replace(&mut self.lap, next);
            let seconds = (outcome.at - lap.began).as_secs_f64();
            self.measured = lap.accepted / seconds;
            self.floor = self.floor.max(FLOOR * (lap.accepted - lap.doubt) / seconds);
            self.confidence = (2.0 * self.confidence).min(1.0);
        }
        let aim = self.measured * if self.unit.is_some() { AIM.1 } else { AIM.0 } / (1.0 - noise);
        let rate = aim.clamp(self.rate * (1.0 - DEEPEST_CUT), self.rate * (1.0 - CUT));
        (self.rate, self.cut_at, self.accepted) = (rate.max(self.floor), now, 0.0);
    }

    fn weight(&self, tokens: f64) -> f64 {
        self.unit.map_or(1.0, |unit| tokens / unit)
    }

    fn time_for(&self, tokens: f64) -> Duration {
        Duration::try_from_secs_f64(self.weight(tokens) / self.rate).unwrap_or(Duration::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends as fast as `pace` allows for so many seconds, and returns how many were accepted and refused.
    fn drive(pace: &mut Pace, seconds: u64, mut accepts: impl FnMut(Instant) -> bool) -> (u32, u32) {
        let (end, mut counts) = (pace.latest + Duration::from_secs(seconds), (0, 0));
        while pace.due(1.0) < end {
            let at = pace.due(1.0);
            pace.on_send(at, 1.0);
            let refused = !accepts(at);
            pace.observe(at, Outcome { at, tokens: 1.0, refused }, 0.0);
            *(if refused { &mut counts.1 } else { &mut counts.0 }) += 1;
        }
        counts
    }

    /// Accepts ten a second, and `burst` at once.
    fn limit(burst: u32) -> impl FnMut(Instant) -> bool {
        let (interval, mut full_at) = (Duration::from_millis(100), Instant::now());
        move |at| {
            let accepts = full_at <= at + interval * (burst - 1);
            full_at = if accepts { full_at.max(at) + interval } else { full_at };
            accepts
        }
    }

    #[test]
    fn it_finds_a_limit_from_far_below_and_uses_nearly_all_of_it_with_few_refusals() {
        for burst in [1, 10, 100] {
            let (accepted, refused) = drive(&mut Pace::new(Instant::now(), 1.0, None), 600, limit(burst));
            assert!(accepted >= 5500 && refused <= 120, "burst {burst}: {accepted} accepted, {refused} refused");
        }
    }

    #[test]
    fn it_leaves_a_limit_that_has_gone() {
        let mut pace = Pace::new(Instant::now(), 9.0, None);
        drive(&mut pace, 300, limit(10));
        drive(&mut pace, 30, |_| true);
        assert!(pace.rate() > 50.0, "{pace:?}");
    }

    #[test]
    fn stray_refusals_do_not_wear_it_down() {
        let (mut pace, mut rng) = (Pace::new(Instant::now(), 9.0, None), fastrand::Rng::with_seed(1));
        let mut limit = limit(10);
        let (accepted, _) = drive(&mut pace, 600, |at| rng.f64() > 0.04 && limit(at));
        assert!(accepted >= 5200, "{accepted}");
    }

    #[test]
    fn a_request_waits_in_proportion_to_its_size_and_its_true_size_is_settled_later() {
        let now = Instant::now();
        let mut pace = Pace::new(now, 2.0, Some(1000.0));
        assert_eq!([500.0, 8000.0].map(|tokens| (pace.due(tokens) - now).as_secs_f64()), [0.75, 4.5]);
        pace.correct(2000.0);
        assert_eq!((pace.due(500.0) - now).as_secs_f64(), 1.75);
    }
}
