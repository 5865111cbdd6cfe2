//! What a gate has yet to tell the same gate in other processes, and what it has heard from them.

use std::time::{Duration, Instant};

use super::event::GateEvent;
use crate::policy::Values;

/// A gate's side of the exchange.
#[derive(Debug, Default)]
pub(super) struct Fleet {
    /// The record's era, and its times of the last pause and the last trial, as last seen.
    pub(super) era: u64,
    pub(super) limited_at: u64,
    pub(super) trial_at: u64,
    /// How many other processes are being refused, and until when that is believed.
    pub(super) others_refused: Option<(usize, Instant)>,
    pub(super) granted_until: Option<Instant>,
    /// When the attempt was sent that ended the run that the fleet has been told of.
    run_end: Option<Instant>,
    pub(super) threshold: u32,
    pub(super) cooldown: Duration,
    pub(super) unsent: UnsentNews,
    /// There is something to send, and the store's thread has not yet been told.
    has_news: bool,
}

#[derive(Debug, Default, Clone, Copy)]
pub(super) struct UnsentNews {
    pub(super) run: Option<u32>,
    /// How surprising the present run of rate limits is, and the latest one's hint.
    pub(super) refusals: Option<(f64, Duration)>,
    pub(super) probed: bool,
    pub(super) paused: bool,
    pub(super) trial: bool,
    pub(super) skipped: bool,
    pub(super) waits_ended: bool,
}

impl Fleet {
    pub(super) fn on_failure(&mut self, sent: Instant, run: u32, limits: &Values) {
        (self.threshold, self.cooldown) = (limits.failure_threshold, limits.cooldown);
        if run > 0 || self.run_end.is_some() {
            (self.run_end, self.unsent.run, self.has_news) = (Some(sent), Some(run), true);
        }
    }

    pub(super) fn on_rate_limit(&mut self, sent: Instant, has_paused: bool, surprise: f64, hint: Option<Duration>) {
        self.unsent.paused |= has_paused;
        self.unsent.refusals = Some((surprise, hint.unwrap_or_default()));
        (self.run_end, self.has_news) = (Some(sent), true);
    }

    #[inline]
    pub(super) fn on_success(&mut self, sent: Instant) {
        if self.run_end.take_if(|end| *end <= sent).is_some() {
            (self.unsent.run, self.unsent.refusals, self.has_news) = (Some(0), Some(Default::default()), true);
        }
    }

    pub(super) fn on_waits_ended(&mut self) {
        (self.unsent.waits_ended, self.has_news) = (true, true);
    }

    pub(super) fn on_trial(&mut self) {
        (self.unsent.trial, self.has_news) = (true, true);
    }

    /// A probe has been sent, or has failed; a cooldown starts at either.
    pub(super) fn on_probe(&mut self, cooldown: Duration) {
        (self.cooldown, self.granted_until, self.unsent.probed, self.has_news) = (cooldown, None, true, true);
    }

    /// The fleet goes by the cooldown of whoever opens the gate or waits to probe it.
    pub(super) fn set_cooldown(&mut self, cooldown: Duration) {
        self.cooldown = cooldown;
    }

    pub(super) fn on_change(&mut self, event: GateEvent) {
        self.unsent.skipped |= matches!(event, GateEvent::Skipped(_));
        self.has_news |= matches!(event, GateEvent::Opened | GateEvent::Closed | GateEvent::Skipped(_));
    }

    pub(super) fn others_refused(&self, now: Instant) -> usize {
        self.others_refused.filter(|(_, until)| now < *until).map_or(0, |(count, _)| count)
    }

    #[inline]
    pub(super) fn has_news(&self) -> bool {
        self.has_news
    }

    pub(super) fn take_has_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }
}
