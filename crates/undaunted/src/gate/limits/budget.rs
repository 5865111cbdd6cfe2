//! Follows one limit, on requests or on tokens, by the headers that report it.
//!
//! Headers hold nobody back until they have shown that they mean something: they have moved, and a
//! request was refused when they said that it would be. So absurd ones, and unenforced ones, do no harm.

use std::time::{Duration, Instant};

use super::window::Window;
use crate::rate_limits::Allowance;
use crate::time::after;

/// A limit that takes longer than this to refill is a quota, which spacing does not help.
const LONGEST_PERIOD: f64 = 300.0;
/// Below this, rounding hides how fast a limit refills.
const SMALLEST: f64 = 3.0;
/// Seconds of refill that are kept in hand, for stale headers and for other users of the key.
/// Each refusal that comes all the same doubles it.
const FIRST_RESERVE: f64 = 2.0;
const MOST_RESERVE: f64 = 32.0;
/// How far one request may exceed what it is expected to cost.
const MARGIN: f64 = 1.3;
/// Above this, the rest is other users' spending, and to charge it to our requests would starve them.
const MOST_SCALE: f64 = 2.0;

#[derive(Debug, Default)]
pub(super) struct Budget {
    readings: u64,
    known: Option<Known>,
}

/// A send's place among the others.
#[derive(Debug, Clone, Copy)]
pub(super) struct Position {
    pub(super) number: u64,
    pub(super) at: Instant,
    /// All that had been sent by then, in this limit's unit.
    pub(super) spent: f64,
}

#[derive(Debug)]
struct Known {
    limit: f64,
    /// What remained after the latest send whose headers have come.
    remaining: f64,
    reset: Option<Duration>,
    position: Position,
    /// How much comes back each second.
    refill: Option<f64>,
    window: Window,
    has_moved: bool,
    /// In seconds; `None` until a refusal has confirmed the headers.
    reserve: Option<f64>,
    refused: Option<(u64, Instant)>,
    /// Lately: what the headers charged, and what we took the same requests to cost.
    charged: f64,
    expected: f64,
}

impl Budget {
    pub(super) fn on_headers(&mut self, position: Position, allowance: Allowance) {
        self.readings += 1;
        let (limit, remaining) = (allowance.limit as f64, allowance.remaining as f64);
        if limit == 0.0 || remaining > limit {
            return;
        }
        self.known.take_if(|known| known.limit != limit);
        let known = self.known.get_or_insert(Known::new(limit, remaining, position));
        known.has_moved |= remaining != known.remaining;
        if position.number < known.position.number {
            return;
        }
        known.learn_scale(position, remaining);
        (known.remaining, known.position) = (remaining, position);
        known.reset = allowance.reset.filter(|reset| !reset.is_zero());
        let Some(reset) = known.reset else { return };
        known.window.observe(position.at, remaining / limit, reset);
        // What remains is rounded down, which matters to a small limit.
        let used = limit - remaining - 0.5;
        if used >= limit / 4.0 && limit >= SMALLEST {
            known.refill = Some(used / reset.as_secs_f64()).filter(|refill| limit / refill <= LONGEST_PERIOD);
        }
    }

    /// If the headers say that too little remained for this request, and can be believed: how long until all is back.
    pub(super) fn on_refusal(&mut self, now: Instant, sent: Position, cost: f64) -> Option<Duration> {
        let known = self.known.as_mut()?;
        let is_news = known.refused.is_none_or(|(_, heard)| heard <= sent.at);
        known.refused = Some((sent.number, now));
        let is_short = known.remaining < (MARGIN * cost * known.scale()).floor().max(known.limit / 100.0).max(1.0);
        if known.position.number < sent.number || !is_short || cost * known.scale() > known.limit {
            return None;
        }
        if is_news || known.reserve.is_none() {
            known.reserve = Some(known.reserve.map_or(FIRST_RESERVE, |reserve| (2.0 * reserve).min(MOST_RESERVE)));
        }
        (known.has_moved || self.readings == 1).then_some(known.reset.unwrap_or(Duration::MAX))
    }

    /// Refusals have stopped, so it takes another to make the headers count again.
    pub(super) fn relax(&mut self) {
        self.known = None;
    }

    /// Whether it is holding sends back, and refusals have not shown that this is too little.
    pub(super) fn is_enough(&self) -> bool {
        self.in_force().is_some_and(|(known, _, reserve)| known.window.is_fixed || reserve < MOST_RESERVE)
    }

    /// How many requests of this cost it allows each second, if it is in force.
    pub(super) fn rate(&self, cost: f64) -> Option<f64> {
        self.in_force().map(|(known, refill, _)| refill / (cost * known.scale()))
    }

    /// When there will be room for `cost`, if `spent` has been sent in all.
    pub(super) fn due(&self, spent: f64, cost: f64) -> Option<Instant> {
        let (known, refill, reserve) = self.in_force()?;
        let since = (spent - known.position.spent).max(0.0);
        if known.window.is_fixed {
            let is_short = known.remaining - since < cost;
            return known
                .reset
                .filter(|reset| is_short && reset.as_secs_f64() <= LONGEST_PERIOD)
                .map(|reset| known.position.at + reset);
        }
        let wanted = (MARGIN * cost * known.scale() + (reserve * refill).min(known.limit / 2.0)).min(known.limit);
        let left = known.remaining - since * known.scale();
        Duration::try_from_secs_f64((wanted - left) / refill).ok().map(|wait| after(known.position.at, wait))
    }

    fn in_force(&self) -> Option<(&Known, f64, f64)> {
        let known = self.known.as_ref().filter(|known| known.has_moved)?;
        Some((known, known.refill?, known.reserve?))
    }
}

impl Known {
    fn new(limit: f64, remaining: f64, position: Position) -> Self {
        Self {
            limit,
            remaining,
            reset: None,
            position,
            refill: None,
            window: Window::default(),
            has_moved: false,
            reserve: None,
            refused: None,
            charged: 0.0,
            expected: 0.0,
        }
    }

    /// What the target charges for each unit that we count. It may not count cached tokens, or only output.
    fn scale(&self) -> f64 {
        let prior = self.limit / 20.0;
        ((self.charged + prior) / (self.expected + prior)).clamp(1e-3, MOST_SCALE)
    }

    fn learn_scale(&mut self, next: Position, remaining: f64) {
        let expected = next.spent - self.position.spent;
        // A refused request is in what we spent, but was not charged.
        let is_clean = self.refused.is_none_or(|(number, _)| number <= self.position.number);
        if let Some(refill) = self.refill.filter(|_| is_clean && expected > 0.0 && !self.window.is_fixed) {
            let refilled = refill * next.at.saturating_duration_since(self.position.at).as_secs_f64();
            let charged = (self.remaining + refilled).min(self.limit + expected * self.scale()) - remaining;
            self.charged = 0.95 * self.charged + charged;
            self.expected = 0.95 * self.expected + expected;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    /// Sends of 100 tokens at one moment, each answered with these headers, and the last of them refused.
    /// Returns whether that was put down to the limit, and how long another 100 tokens would have to wait.
    fn after_a_refusal(readings: &[Allowance]) -> (bool, Option<f64>) {
        let (mut budget, at) = (Budget::default(), Instant::now());
        let position = |number| Position { number, at, spent: 0.0 };
        readings.iter().zip(1..).for_each(|(allowance, number)| budget.on_headers(position(number), *allowance));
        let is_spent = budget.on_refusal(at, position(readings.len() as u64), 100.0).is_some();
        (is_spent, budget.due(0.0, 100.0).map(|due| (due - at).as_secs_f64().round()))
    }

    fn left(remaining: u64) -> Allowance {
        Allowance::new(6000, remaining, Some(MINUTE))
    }

    #[test]
    fn headers_that_foresaw_a_refusal_hold_sends_until_there_is_room_and_a_reserve() {
        assert_eq!(after_a_refusal(&[left(100), left(0)]), (true, Some(3.0)));
    }

    #[test]
    fn a_refusal_with_room_to_spare_confirms_nothing() {
        assert_eq!(after_a_refusal(&[left(5000), left(4900)]), (false, None));
    }

    #[test]
    fn headers_that_never_move_or_make_no_sense_hold_nobody() {
        let erratic = [Allowance::new(7, 1, Some(MINUTE)), left(0)];
        for readings in [[left(0); 2], [left(9000), left(8000)], [Allowance::new(0, 0, None); 2], erratic] {
            assert_eq!(after_a_refusal(&readings), (false, None), "{readings:?}");
        }
    }

    #[test]
    fn without_a_likely_reset_they_explain_a_refusal_but_set_no_pace() {
        for reset in [None, Some(Duration::ZERO), Some(Duration::MAX)] {
            let readings = [100, 0].map(|remaining| Allowance::new(6000, remaining, reset));
            assert_eq!(after_a_refusal(&readings), (true, None));
        }
    }

    #[test]
    fn it_learns_that_the_target_charges_far_less_than_the_estimate() {
        let (mut budget, start) = (Budget::default(), Instant::now());
        let position = |number: u32| Position {
            number: number.into(),
            at: start + Duration::from_secs(number.into()),
            spent: 1e3 * f64::from(number),
        };
        budget.on_headers(position(0), left(0));
        budget.on_refusal(start, position(0), 1e3);
        // Each second 100 come back, and a request that was taken for 1,000 uses them.
        (1..100).for_each(|number| budget.on_headers(position(number), left(1)));
        assert!(budget.rate(1e3).is_some_and(|rate| (0.8..1.1).contains(&rate)), "{budget:?}");
    }
}
