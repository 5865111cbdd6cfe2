//! Learns how fast a rate-limited target accepts requests, and spaces sends to suit.
//!
//! The pace follows what was accepted instead of halving at each refusal. A real limit pins the
//! accepted rate, so a steady rate gets little headroom. An unsteady one means rising load, or 429s
//! that have nothing to do with load, and gets enough not to choke a healthy target.

use std::time::{Duration, Instant};

use super::accepted::Accepted;
use crate::time::after;

const FORGET_AFTER: Duration = Duration::from_secs(30);
/// One wild hint must not shut a target for good. The caller that got it still obeys it in full.
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);
/// Sends that the pace allowed and nobody made are saved up for this long.
const SAVED_UP: Duration = Duration::from_secs(1);

/// For when a refusal costs only itself.
const BOLD: Headroom = Headroom { steady: 1.15, unsteady: 2.9, floor: 1.0 };
/// For when each refusal stops everyone.
const CAUTIOUS: Headroom = Headroom { steady: 1.1, unsteady: 1.4, floor: 0.5 };
/// A cautious pace doubles once no 429 has come for this many times the length of the pause.
const PAUSES_TO_DOUBLE: f64 = 6.0;
/// Sends a second that it gains besides, so that a pace near nothing grows too.
const GAIN: f64 = 2.0;

/// The pace as a multiple of the best accepted rate.
struct Headroom {
    steady: f64,
    unsteady: f64,
    /// The least sends a second.
    floor: f64,
}

impl Headroom {
    fn over(&self, (best, spread): (f64, f64)) -> f64 {
        (best * (self.steady + (self.unsteady - self.steady) * spread)).max(self.floor)
    }
}

#[derive(Debug, Default)]
pub(super) struct Pace {
    accepted: Accepted,
    limited: Option<Limited>,
    next_send: Option<Instant>,
}

#[derive(Debug, Clone, Copy)]
struct Limited {
    /// The end of the pause, or the time of the latest refusal if that is later.
    resume: Instant,
    /// What the latest refusal asked for, unless it was the first. A round then runs from one pause to the next.
    recurring_pause: Duration,
}

impl Pace {
    pub(super) fn paused_until(&self, now: Instant) -> Option<Instant> {
        self.limited.map(|limited| limited.resume).filter(|until| *until > now)
    }

    #[inline]
    fn limited(&self, now: Instant) -> Option<Limited> {
        // To forget a pace that is still holding callers back would let them all go at once.
        let holding = || self.next_send.is_some_and(|due| now < after(due, SAVED_UP / 2));
        self.limited.filter(|limited| holding() || now < limited.resume + FORGET_AFTER)
    }

    #[inline]
    pub(super) fn is_limited(&self, now: Instant) -> bool {
        self.limited(now).is_some()
    }

    /// Sends a second, if the target has refused any lately.
    pub(super) fn rate(&self, now: Instant) -> Option<f64> {
        let Limited { resume, recurring_pause } = self.limited(now)?;
        let accepted = self.accepted.best_and_spread(now);
        if recurring_pause.is_zero() {
            return Some(BOLD.over(accepted));
        }
        let rate = CAUTIOUS.over(accepted);
        let doubles_after = (PAUSES_TO_DOUBLE * recurring_pause.as_secs_f64()).clamp(1.0, FORGET_AFTER.as_secs_f64());
        // Cubic, so that it stays near the known rate for long, and then leaves it fast if the limit has gone.
        let growth = (now.saturating_duration_since(resume).as_secs_f64() / doubles_after).powi(3);
        Some(rate + (rate + GAIN) * growth)
    }

    pub(super) fn next_send(&self) -> Option<Instant> {
        self.next_send
    }

    /// Counts a send, and holds the next one back to keep to `rate`.
    #[inline]
    pub(super) fn on_send(&mut self, now: Instant, rate: Option<f64>) {
        if self.limited(now).is_none_or(|limited| limited.recurring_pause.is_zero()) {
            self.accepted.end_round_if_due(now);
        }
        self.accepted.on_send(now);
        self.next_send = rate.map(|rate| {
            let oldest = now.checked_sub(SAVED_UP).unwrap_or(now);
            after(self.next_send.map_or(oldest, |due| due.max(oldest)), interval(rate))
        });
    }

    /// Returns by how much the pause grew.
    pub(super) fn on_rate_limit(&mut self, sent: Instant, now: Instant, hint: Option<Duration>) -> Duration {
        self.accepted.on_refusal(sent);
        // Requests that were already on their way when a pause began bring no news of the pace.
        self.limit(now, hint.unwrap_or_default(), self.accepted.is_current(sent))
    }

    /// Another process was refused. Each paces its own share, so together they keep the fleet's pace.
    pub(super) fn on_rate_limit_elsewhere(&mut self, now: Instant, pause: Duration) -> Duration {
        self.limit(now, pause, self.paused_until(now).is_none())
    }

    fn limit(&mut self, now: Instant, pause: Duration, fresh: bool) -> Duration {
        let pause = pause.min(LONGEST_PAUSE);
        let old_end = self.paused_until(now).unwrap_or(now);
        let resume = old_end.max(now + pause);
        let recurring_pause =
            self.limited(now).map_or(Duration::ZERO, |limited| if fresh { pause } else { limited.recurring_pause });
        self.limited = Some(Limited { resume, recurring_pause });
        if !pause.is_zero() {
            self.next_send = Some(resume);
            if fresh {
                self.accepted.on_pause(now);
            }
        }
        resume - old_end
    }
}

pub(super) fn interval(rate: f64) -> Duration {
    Duration::try_from_secs_f64(rate.recip()).unwrap_or(Duration::MAX)
}
