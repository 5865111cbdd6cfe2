//! Learns how fast a rate-limited target accepts requests, and spaces sends to suit.
//!
//! The pace follows what was accepted instead of halving at each refusal, so that 429s which have
//! nothing to do with load do not choke a healthy target.

use std::time::{Duration, Instant};

use crate::time::after;

const WINDOW_SECONDS: usize = 10;
const SECOND: Duration = Duration::from_secs(1);
/// The pace is this many times the accepted rate, plus one a second, so that it can grow.
const HEADROOM: f64 = 1.4;
const FORGET_AFTER: Duration = Duration::from_secs(30);
/// One wild hint must not shut a target for good. The caller that got it still obeys it in full.
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);
/// How far sends may bunch, which also makes up for timers that fire late.
const SLACK: Duration = Duration::from_millis(20);

#[derive(Debug, Default)]
pub(super) struct Pace {
    accepted: Accepted,
    paused_until: Option<Instant>,
    limited: Option<Limited>,
    next_send: Option<Instant>,
}

#[derive(Debug)]
struct Limited {
    until: Instant,
    /// The accepted rate at the latest refusal. A long pause empties the window, and says nothing new.
    accepted_rate: f64,
}

impl Pace {
    pub(super) fn paused_until(&self, now: Instant) -> Option<Instant> {
        self.paused_until.filter(|until| *until > now)
    }

    /// Sends a second, if the target has refused any lately.
    pub(super) fn rate(&mut self, now: Instant) -> Option<f64> {
        let before = self.limited.as_ref().filter(|limited| limited.until > now)?.accepted_rate;
        Some(HEADROOM * self.accepted.rate(now).max(before) + 1.0)
    }

    pub(super) fn next_send(&self) -> Option<Instant> {
        self.next_send
    }

    /// Counts a send, and holds the next one back to keep to `rate`.
    pub(super) fn on_send(&mut self, now: Instant, rate: Option<f64>) {
        self.accepted.add(now, 1);
        self.next_send = rate.map(|rate| {
            let due = self.next_send.filter(|due| now.saturating_duration_since(*due) < SLACK).unwrap_or(now);
            after(due.min(now), interval(rate))
        });
    }

    /// A send is taken as accepted until it fails, since a slow call is accepted long before it ends.
    pub(super) fn on_not_accepted(&mut self, now: Instant) {
        self.accepted.add(now, -1);
    }

    /// Returns by how much the pause grew.
    pub(super) fn on_rate_limit(&mut self, now: Instant, hint: Option<Duration>) -> Duration {
        let old_end = self.paused_until(now).unwrap_or(now);
        let end = old_end.max(now + hint.unwrap_or_default().min(LONGEST_PAUSE));
        self.paused_until = Some(end);
        self.limited = Some(Limited { until: end + FORGET_AFTER, accepted_rate: self.accepted.rate(now) });
        end - old_end
    }
}

pub(super) fn interval(rate: f64) -> Duration {
    Duration::try_from_secs_f64(rate.recip()).unwrap_or(Duration::MAX)
}

/// Accepted sends in each of the last few seconds.
#[derive(Debug, Default)]
struct Accepted {
    /// Newest first.
    counts: [i32; WINDOW_SECONDS],
    seconds_seen: usize,
    second_ends: Option<Instant>,
}

impl Accepted {
    fn add(&mut self, now: Instant, count: i32) {
        self.advance(now);
        self.counts[0] = self.counts[0].saturating_add(count);
    }

    fn rate(&mut self, now: Instant) -> f64 {
        let left = self.advance(now).saturating_duration_since(now).as_secs_f64();
        let seconds = (self.seconds_seen as f64 - left).max(1.0);
        self.counts.iter().map(|count| f64::from(*count)).sum::<f64>().max(0.0) / seconds
    }

    /// Returns the end of the current second.
    fn advance(&mut self, now: Instant) -> Instant {
        let ends = *self.second_ends.get_or_insert(now);
        if now < ends {
            return ends;
        }
        let passed = (now - ends).as_secs() + 1;
        let shift = passed.min(WINDOW_SECONDS as u64) as usize;
        self.counts.rotate_right(shift);
        self.counts[..shift].fill(0);
        // After an idle spell the rate is that of the new burst, not an average with the silence.
        let idle = self.counts == [0; WINDOW_SECONDS];
        self.seconds_seen = if idle { 1 } else { (self.seconds_seen + shift).min(WINDOW_SECONDS) };
        *self.second_ends.insert(if idle { now + SECOND } else { ends + Duration::from_secs(passed) })
    }
}
