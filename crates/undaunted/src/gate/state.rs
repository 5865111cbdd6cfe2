//! Who may send now: the breaker, the pace and the queue, taken together.

use std::task::Waker;
use std::time::{Duration, Instant};

use super::admission::{AdmitRequest, Answer, Health, Permit, WaitEstimate, Waiter};
use super::breaker::{Breaker, Finding};
use super::fleet::Fleet;
use super::pace::{self, Pace};
use super::queue::{Queue, QueuePosition};
use super::release::Release;
use super::silence::{Lateness, Silence};
use super::{Circuit, GateStatus};
use crate::failure::{Action, Circumstance, Delivery, Failure, Kind};
use crate::policy::{HedgeAfter, Values, WhenOpen};
use crate::time::after;

/// So that one poison request cannot open the gate for everyone.
const FAILURES_COUNTED_PER_CALL: u8 = 3;
/// How long a target with no credit, or without the model, is passed over.
const SKIP_FOR: Duration = Duration::from_secs(60);
/// How far sends at a fixed rate may bunch, which makes up for timers that fire late.
const SLACK: Duration = Duration::from_millis(20);
/// A pause that grows by this much is worth waking everyone for: some should move on or fail now.
const LONG_PAUSE: Duration = Duration::from_secs(5);

#[derive(Debug, Default)]
pub(super) struct State {
    pub(super) breaker: Breaker,
    pub(super) pace: Pace,
    pub(super) queue: Queue,
    pub(super) silence: Silence,
    release: Release,
    pub(super) in_flight: u32,
    pub(super) has_succeeded: bool,
    /// The next send that `max_rate` or a release allows.
    next_send: Option<Instant>,
    /// The latest time that any caller has given, which stands in for the time of a success.
    latest: Option<Instant>,
    pub(super) contact: Contact,
    pub(super) skipped_until: Option<Instant>,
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

/// What follows from a change, to be acted on once the lock is released.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub(super) enum GateEvent {
    #[default]
    None,
    /// The first in line may be able to go.
    Turn,
    Opened,
    Closed,
    Paused(Duration),
    Skipped(Kind),
}

/// The most sends a second, where there is a limit just now.
#[derive(Clone, Copy)]
struct Rates {
    learnt: Option<f64>,
    fixed: Option<f64>,
}

fn slower(a: Option<f64>, b: Option<f64>) -> Option<f64> {
    a.into_iter().chain(b).reduce(f64::min)
}

impl State {
    /// What [`ask`](Self::ask) would answer a newcomer, in the usual case that nothing holds anyone back.
    #[inline]
    pub(super) fn enter_if_clear(&mut self, now: Instant, limits: &Values, permit: &mut Permit) -> bool {
        let is_clear = self.queue.len() == 0
            && self.breaker.next_probe().is_none()
            && self.skipped_until.is_none()
            && !self.pace.is_limited(now)
            && limits.max_in_flight.is_none()
            && limits.max_rate.is_none()
            && self.release.rate(now, 0).is_none();
        if is_clear {
            self.latest = Some(now);
            self.in_flight += 1;
            self.pace.on_send(now, None);
            permit.position = self.queue.number(&mut QueuePosition::default());
            permit.admission = Some(self.breaker.admit(now, limits.cooldown));
        }
        is_clear
    }

    pub(super) fn ask(&mut self, waiter: &mut Waiter, request: &AdmitRequest<'_>) -> Answer {
        let AdmitRequest { now, limits, .. } = *request;
        self.latest = Some(now);
        if self.breaker.close_if_accepting(now) {
            self.on_close();
        }
        let next_probe = self.breaker.next_probe();
        if next_probe.is_none() && waiter.era != self.breaker.era() {
            waiter.rest_until = None;
        }
        let skipped = self.skipped_until.is_some_and(|until| until > now);
        // A probe of a silent target costs its caller seconds, so those who can go elsewhere seldom make one.
        let hedges = limits.hedge_after != HedgeAfter::Never;
        if !request.last_resort && (skipped || (hedges && next_probe.is_some() && self.silence.passes_over(now))) {
            return Answer::Wait(WaitEstimate { ask_at: None, earliest: now, expected: now, health: Health::Hopeless });
        }
        // A typo is not an outage: rather than park, each caller meets the error for itself.
        let unreached = next_probe.is_some() && self.contact == Contact::Unreachable;
        let next_probe =
            next_probe.filter(|_| !(unreached && request.last_resort && limits.when_open == WhenOpen::Wait));

        let rates = self.rates(now, limits);
        let paused_until = self.pace.paused_until(now);
        let spaced = rates.learnt.and(self.pace.next_send()).max(rates.fixed.and(self.next_send));
        let slot = paused_until.max(next_probe).max(spaced).filter(|slot| *slot > now);
        let has_room = limits.max_in_flight.is_none_or(|most| self.in_flight < most);
        let ready_at = waiter.ready_at(now).max(next_probe.and(waiter.aside_until).filter(|until| *until > now));
        let first = self.queue.is_first(&waiter.position);
        if first && has_room && ready_at.is_none() && slot.is_none() {
            return Answer::Enter(self.admit(waiter, request, rates));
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
            self.queue.join(&mut waiter.position, ready_at.is_some(), waker);
            self.fleet.set_cooldown(limits.cooldown);
        }
        // While the gate is open, anyone's probe may close it and so end this caller's backoff.
        let own = if next_probe.is_some() { waiter.not_before } else { ready_at };
        let gates = paused_until.max(next_probe.filter(|_| !self.breaker.is_probing()));
        let line =
            slower(rates.learnt, rates.fixed).map_or(Duration::ZERO, |rate| pace::interval(rate).saturating_mul(ahead));
        Answer::Wait(WaitEstimate {
            ask_at: ready_at.or(slot.filter(|_| first)),
            earliest: own.max(gates).map_or(now, |earliest| earliest.max(now)),
            expected: after(slot.unwrap_or(now), line).max(ready_at.unwrap_or(now)),
            health: match next_probe {
                None => Health::Up,
                Some(_) if unreached => Health::Hopeless,
                Some(_) => Health::Down,
            },
        })
    }

    fn rates(&mut self, now: Instant, limits: &Values) -> Rates {
        // A caller on its own is held back enough by its backoff.
        let alone = self.in_flight == 0 && self.queue.len() <= 1 && !self.fleet.others_are_limited();
        Rates {
            learnt: if alone { None } else { self.pace.rate(now) },
            fixed: slower(self.release.rate(now, self.queue.len()), limits.max_rate),
        }
    }

    fn admit(&mut self, waiter: &mut Waiter, request: &AdmitRequest<'_>, rates: Rates) -> Permit {
        let now = request.now;
        // Numbered now, so that a refusal does not send the call to the back of the line.
        let position = self.queue.number(&mut waiter.position);
        self.leave(waiter);
        self.in_flight += 1;
        self.pace.on_send(now, rates.learnt);
        self.next_send = rates.fixed.map(|rate| {
            let due = self.next_send.filter(|due| now.saturating_duration_since(*due) < SLACK).unwrap_or(now);
            after(due.min(now), pace::interval(rate))
        });
        if self.breaker.next_probe().is_some() {
            self.fleet.on_probe(request.limits.cooldown);
        }
        let watch = (request.limits.hedge_after != HedgeAfter::Never)
            .then(|| self.silence.on_send(now, request.is_stream, self.breaker.next_probe().is_some()));
        let admission = Some(self.breaker.admit(now, request.limits.cooldown));
        Permit { admission, position, watch, cost: request.cost, used: None }
    }

    pub(super) fn leave(&mut self, waiter: &mut Waiter) {
        if self.queue.leave(&mut waiter.position) && self.event == GateEvent::None {
            self.event = GateEvent::Turn;
        }
    }

    #[inline]
    pub(super) fn on_success(&mut self, permit: &mut Permit, now: Option<Instant>) {
        (self.contact, self.has_succeeded) = (Contact::Answered, true);
        if let Some(now) = now {
            self.silence.on_answer(permit.watch.take(), now);
        }
        let Some(admission) = permit.admission.take() else { return };
        self.skipped_until = None;
        let now = now.or(self.latest).unwrap_or(admission.at);
        self.fleet.on_success(admission);
        if self.breaker.on_success(admission, now) {
            self.on_close();
        }
    }

    /// How late a silent attempt is. Finding the target silent for everyone opens the gate.
    pub(super) fn lateness(&mut self, permit: &mut Permit, now: Instant, limits: &Values) -> Lateness {
        let Some(watch) = &mut permit.watch else { return Lateness::DueAt(now) };
        let is_open = self.breaker.next_probe().is_some();
        match self.silence.lateness(watch, now, limits.hedge_after, is_open) {
            Lateness::Down if !is_open && limits.failure_threshold > 0 => {
                self.breaker.hold_open(after(now, limits.cooldown));
                self.silence.on_open(now);
                self.fleet.set_cooldown(limits.cooldown);
                self.on_open();
                Lateness::Down
            }
            lateness => lateness,
        }
    }

    pub(super) fn on_open(&mut self) {
        self.release.on_open();
        self.event = GateEvent::Opened;
    }

    pub(super) fn on_pause(&mut self, longer: Duration) {
        if longer >= LONG_PAUSE {
            self.event = GateEvent::Paused(longer);
        }
    }

    pub(super) fn on_close(&mut self) {
        self.silence.on_close();
        self.release.on_close(self.queue.len());
        self.event = GateEvent::Closed;
    }

    pub(super) fn on_failure(
        &mut self,
        permit: &mut Permit,
        waiter: &mut Waiter,
        failure: &Failure,
        now: Instant,
        limits: &Values,
    ) {
        if failure.is(Circumstance::Unreachable) {
            if self.contact != Contact::Answered {
                self.contact = Contact::Unreachable;
            }
        } else if failure.status.is_some() || !matches!(failure.kind, Kind::Network | Kind::Timeout | Kind::Other) {
            self.contact = Contact::Answered;
            self.silence.on_sign_of_life(now);
        } else if failure.kind == Kind::Network && failure.delivery != Delivery::NotSent {
            // A connection that broke had been accepted, so the address is no typo.
            self.contact = Contact::Answered;
        }
        if failure.kind == Kind::RateLimited {
            let sent = permit.admission.map_or(now, |admission| admission.at);
            let longer = self.pace.on_rate_limit(sent, now, failure.wait_hint);
            self.on_pause(longer);
            self.fleet.on_rate_limit();
        } else if matches!(failure.kind, Kind::QuotaExhausted | Kind::NotFound) && failure.action == Action::Switch {
            if self.skipped_until.replace(now + SKIP_FOR).is_none_or(|until| until <= now) {
                self.event = GateEvent::Skipped(failure.kind);
            }
        } else if failure.counts_against_target()
            && let Some(admission) = permit.admission.take()
        {
            let counts = waiter.failures_counted < FAILURES_COUNTED_PER_CALL;
            waiter.failures_counted += u8::from(counts);
            // So that the earliest waiter does not spend all its attempts while others could probe.
            let turns = limits.cooldown.saturating_mul(self.queue.line_len() as u32).min(limits.max_delay());
            waiter.aside_until = self.breaker.is_probe(admission).then(|| after(now, turns));
            match self.breaker.on_failure(admission, now, counts, self.in_flight - 1, limits) {
                Finding::Nothing => {}
                Finding::StillDown => self.fleet.on_probe(limits.cooldown),
                Finding::Run(run) => self.fleet.on_failure(admission, run, limits),
                Finding::Down => {
                    if failure.is_silence() {
                        self.silence.on_open(now);
                    }
                    self.fleet.set_cooldown(limits.cooldown);
                    self.on_open();
                }
            }
        }
        waiter.era = self.breaker.era();
    }

    #[inline]
    pub(super) fn release(&mut self, permit: &mut Permit) {
        self.in_flight -= 1;
        if let Some(admission) = permit.admission.take() {
            self.breaker.on_no_verdict(admission);
        }
        if self.event == GateEvent::None && self.queue.line_len() > 0 {
            self.event = GateEvent::Turn;
        }
    }

    pub(super) fn has_answered(&self) -> bool {
        self.contact == Contact::Answered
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
            pace: self.pace.rate(now),
            paused_for: left(self.pace.paused_until(now)),
            skipped_for: left(self.skipped_until),
        }
    }
}
