//! Who may send now: the breaker, the limits and the queue, taken together.

use std::time::{Duration, Instant};

use super::admission::{AdmitRequest, Answer, Health, Permit, WaitEstimate, Waiter};
use super::event::GateEvent;
use super::queue::QueuePosition;
use super::state::{Contact, State};
use crate::policy::{HedgeAfter, Values, WhenOpen};
use crate::time::after;

/// How far sends at a fixed rate may bunch, which makes up for timers that fire late.
const SLACK: Duration = Duration::from_millis(20);
/// A caller that waits for a target that is out of service is told to expect a wait of at least this.
const LOOK_AGAIN: Duration = Duration::from_secs(1);
/// A caller whose `switch_after` is at most `BRIEF` takes its fallback if `SHORT_LINE` callers already wait for a
/// limited target.
const BRIEF: Duration = Duration::from_secs(2);
const SHORT_LINE: u32 = 1;

impl State {
    /// What [`ask`](Self::ask) would answer a newcomer, in the usual case that nothing holds anyone back.
    #[inline]
    pub(super) fn enter_if_clear(&mut self, now: Instant, limits: &Values, permit: &mut Permit) -> bool {
        let is_clear = self.queue.len() == 0
            && self.breaker.next_probe().is_none()
            && self.skipped_until.is_none()
            && !self.is_out_of_service
            && self.limiter.is_idle()
            && limits.max_in_flight.is_none()
            && limits.max_rate.is_none()
            && self.release.rate(now, 0).is_none();
        if is_clear {
            self.latest = Some(now);
            self.in_flight += 1;
            permit.position = self.queue.number(&mut QueuePosition::default());
            permit.admission = Some(self.breaker.admit(now, limits));
        }
        is_clear
    }

    pub(super) fn ask(&mut self, waiter: &mut Waiter, request: &AdmitRequest<'_>) -> Answer {
        let AdmitRequest { now, limits, .. } = *request;
        self.latest = Some(now);
        self.catch_up(now);
        if self.breaker.close_if_accepting(now) {
            self.on_close();
        }
        let next_probe = self.breaker.next_probe();
        if next_probe.is_none() && waiter.era != self.breaker.era() {
            waiter.rest_until = None;
        }
        if std::mem::replace(&mut waiter.waits_ended, self.waits_ended) != self.waits_ended {
            (waiter.rest_until, waiter.not_before, waiter.aside_until) = (None, None, None);
        }
        let skipped = self.is_out_of_service || self.skipped_until.is_some_and(|until| until > now);
        // A probe of a silent target costs its caller seconds, so those who can go elsewhere seldom make one.
        let hedges = limits.hedge_after != HedgeAfter::Never;
        if !request.last_resort && (skipped || (hedges && next_probe.is_some() && self.silence.passes_over(now))) {
            return Answer::Wait(WaitEstimate { ask_at: None, earliest: now, expected: now, health: Health::Hopeless });
        }
        // A typo is not an outage: rather than park, each caller meets the error for itself.
        let unreached = next_probe.is_some() && self.contact == Contact::Unreachable;
        let next_probe =
            next_probe.filter(|_| !(unreached && request.last_resort && limits.when_open == WhenOpen::Wait));
        // Callers wait as at an open gate whose probe never comes.
        let next_probe =
            if self.is_out_of_service { Some(after(now, limits.cooldown.max(LOOK_AGAIN))) } else { next_probe };

        let paused_until = self.limiter.paused_until(now);
        let release = if paused_until.is_none() { self.release.rate(now, self.queue.len()) } else { None };
        let fixed_rate = slower(release, limits.max_rate);
        let is_alone = self.in_flight == 0 && self.queue.len() <= 1 && self.fleet.others_refused(now) == 0;
        let spaced = self.limiter.due(request.cost, is_alone).max(fixed_rate.and(self.next_send));
        let slot = paused_until.max(next_probe).max(spaced).filter(|slot| *slot > now);
        // Attempts that hang keep their places, so a probe needs none.
        let slots = self.limiter.slots().filter(|_| next_probe.is_none());
        let has_room = limits.max_in_flight.into_iter().chain(slots).all(|most| self.in_flight < most);
        let ready_at = waiter.ready_at(now).max(next_probe.and(waiter.aside_until).filter(|until| *until > now));
        let first = self.queue.is_first(&waiter.position);
        if first && has_room && ready_at.is_none() && slot.is_none() {
            return Answer::Enter(self.admit(waiter, request, fixed_rate));
        }

        if let (Some(until), WhenOpen::Fail) = (next_probe, limits.when_open) {
            self.leave(waiter);
            return Answer::Open { until };
        }
        let ahead = if first || waiter.is_waiting() { 0 } else { self.queue.line_len() as u32 };
        if let Some(waker) = request.waker {
            if !waiter.is_waiting() && self.queue.len() >= limits.max_queue as usize {
                return Answer::QueueFull;
            }
            self.queue.join(&mut waiter.position, ready_at.is_some() && !waiter.holds_line, waker);
            self.fleet.set_cooldown(self.breaker.cooldown(now, limits));
        }
        // While the gate is open, anyone's probe may close it and so end this caller's backoff.
        let own = if next_probe.is_some() { waiter.not_before } else { ready_at };
        let gates = self.limiter.asked_until(now).max(next_probe.filter(|_| !self.breaker.is_probing()));
        let line = slower(self.limiter.rate(now), fixed_rate)
            .map_or(Duration::ZERO, |rate| interval(rate).saturating_mul(ahead));
        Answer::Wait(WaitEstimate {
            ask_at: ready_at.or(slot.filter(|_| first)),
            earliest: own.max(gates).map_or(now, |earliest| earliest.max(now)),
            expected: after(slot.unwrap_or(now), line).max(ready_at.max(gates).unwrap_or(now)),
            health: match next_probe {
                None if self.is_saturated(now, ahead, limits) => Health::Saturated,
                None => Health::Up,
                Some(_) if unreached => Health::Hopeless,
                Some(_) => Health::Down,
            },
        })
    }

    /// Whether a newcomer should prefer its fallback. A short line already keeps a limited target fully used.
    fn is_saturated(&self, now: Instant, ahead: u32, limits: &Values) -> bool {
        let Some(patience) = limits.switch_after.filter(|patience| *patience <= BRIEF) else { return false };
        let is_paused = self.limiter.paused_until(now).is_some();
        let is_limited = is_paused || self.limiter.rate(now).is_some() || self.limiter.slots().is_some();
        (is_limited && ahead >= SHORT_LINE) || (is_paused && self.limiter.refusing_for(now) > patience)
    }

    fn admit(&mut self, waiter: &mut Waiter, request: &AdmitRequest<'_>, fixed_rate: Option<f64>) -> Permit {
        let now = request.now;
        // Numbered now, so that a refusal does not send the call to the back of the line.
        let position = self.queue.number(&mut waiter.position);
        self.leave(waiter);
        let tokens_so_far = self.limiter.on_send(now, request.cost, self.in_flight);
        self.in_flight += 1;
        self.next_send = fixed_rate.map(|rate| {
            let due = self.next_send.filter(|due| now.saturating_duration_since(*due) < SLACK).unwrap_or(now);
            after(due.min(now), interval(rate))
        });
        if self.breaker.next_probe().is_some() {
            self.fleet.on_probe(self.breaker.cooldown(now, request.limits));
        }
        let watch = (request.limits.hedge_after != HedgeAfter::Never).then(|| {
            self.silence.on_send(now, request.is_stream, self.breaker.next_probe().is_some(), waiter.was_unheard)
        });
        let admission = Some(self.breaker.admit(now, request.limits));
        Permit { admission, position, watch, cost: request.cost, tokens_so_far, used: None }
    }

    pub(super) fn leave(&mut self, waiter: &mut Waiter) {
        if self.queue.leave(&mut waiter.position) && self.event == GateEvent::None {
            self.event = GateEvent::Turn;
        }
    }
}

fn slower(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(f64::min)
}

fn interval(rate: f64) -> Duration {
    Duration::try_from_secs_f64(rate.recip()).unwrap_or(Duration::MAX)
}
