//! All that a gate knows. `entry` lets callers in by it, and `outcome` keeps it up to date.

use std::task::Waker;
use std::time::{Duration, Instant};

use super::breaker::Breaker;
use super::event::GateEvent;
use super::fleet::Fleet;
use super::limits::{Change, Limiter};
use super::queue::Queue;
use super::release::Release;
use super::silence::Silence;
use super::status::{Circuit, GateStatus};

/// A pause that grows by this much is worth waking everyone for: some should move on or fail now.
const LONG_PAUSE: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub(super) struct State {
    pub(super) breaker: Breaker,
    pub(super) limiter: Limiter,
    pub(super) queue: Queue,
    pub(super) silence: Silence,
    pub(super) release: Release,
    pub(super) in_flight: u32,
    pub(super) has_succeeded: bool,
    /// The next send that `max_rate` or a release allows.
    pub(super) next_send: Option<Instant>,
    /// The latest time that any caller has given, which stands in for the time of a success.
    pub(super) latest: Option<Instant>,
    pub(super) contact: Contact,
    pub(super) skipped_until: Option<Instant>,
    pub(super) is_out_of_service: bool,
    /// How often an operator has ended every wait.
    pub(super) waits_ended: u32,
    pub(super) event: GateEvent,
    pub(super) fleet: Fleet,
}

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub(super) enum Contact {
    #[default]
    Untried,
    /// It has never answered, and its latest attempt could not reach it.
    Unreachable,
    Answered,
}

impl State {
    pub(super) fn on_open(&mut self) {
        self.release.on_open();
        self.limiter.on_open();
        self.event = GateEvent::Opened;
    }

    pub(super) fn on_close(&mut self) {
        self.silence.on_close();
        self.release.on_close(self.queue.len());
        self.event = GateEvent::Closed;
    }

    /// Holds every caller back for so long.
    pub(super) fn pause(&mut self, now: Instant, length: Duration) {
        let longer = self.limiter.pause(now, length, self.breaker.sent());
        self.release.on_pause();
        if longer >= LONG_PAUSE {
            self.event = GateEvent::Paused(longer);
        }
    }

    /// An operator says that the target is worth trying, whatever it or the gate last said.
    pub(super) fn end_waits(&mut self, now: Instant) {
        if self.breaker.next_probe().is_some() {
            self.breaker.hold_open(now, now);
            self.silence.probe_at_once();
        }
        self.limiter.end_pause();
        (self.skipped_until, self.waits_ended) = (None, self.waits_ended.wrapping_add(1));
        self.fleet.on_waits_ended();
        self.event = GateEvent::Steered;
    }

    /// Lets the limiter act on the outcomes that are known by now.
    pub(super) fn catch_up(&mut self, now: Instant) {
        match self.limiter.catch_up(now, self.queue.len(), self.fleet.others_refused(now)) {
            Some(Change::Trial) => self.fleet.on_trial(),
            Some(Change::Lifted(rate)) => self.release.begin(2.0 * rate),
            Some(Change::PauseCut) if self.event == GateEvent::None => self.event = GateEvent::Turn,
            Some(Change::PauseCut) | None => {}
        }
    }

    #[inline]
    pub(super) fn has_news(&self) -> bool {
        self.event != GateEvent::None || self.fleet.has_news()
    }

    /// The latest change, and who must hear of it.
    pub(super) fn take_event(&mut self) -> (GateEvent, Vec<Waker>) {
        let wakers = match self.event {
            GateEvent::None => Vec::new(),
            GateEvent::Turn => self.queue.first().into_iter().cloned().collect(),
            _ => self.queue.everyone().cloned().collect(),
        };
        (std::mem::take(&mut self.event), wakers)
    }

    pub(super) fn status(&mut self, now: Instant) -> GateStatus {
        let left = |until: Option<Instant>| until.filter(|until| *until > now).map(|until| until - now);
        GateStatus {
            circuit: match self.breaker.next_probe() {
                None => Circuit::Closed,
                Some(_) if self.breaker.is_probing() => Circuit::HalfOpen,
                Some(_) => Circuit::Open,
            },
            in_flight: self.in_flight,
            waiting: self.queue.len(),
            pace: self.limiter.rate(now),
            paused_for: left(self.limiter.paused_until(now)),
            skipped_for: left(self.skipped_until),
            next_probe: self.breaker.next_probe().map(|at| at.saturating_duration_since(now)),
            out_of_service: self.is_out_of_service,
        }
    }
}
