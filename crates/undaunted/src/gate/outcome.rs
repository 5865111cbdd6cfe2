//! What a gate learns from how each attempt goes.

use std::time::{Duration, Instant};

use super::admission::{Permit, Waiter};
use super::breaker::{Admission, Finding};
use super::event::GateEvent;
use super::limits::{Refusal, Sent};
use super::silence::Lateness;
use super::state::{Contact, State};
use crate::failure::{Action, Circumstance, Delivery, Failure, Kind};
use crate::policy::Values;
use crate::rate_limits::RateLimits;
use crate::time::after;

/// So that one poison request cannot open the gate for everyone.
const FAILURES_COUNTED_PER_CALL: u8 = 3;
/// How often one call may hold up the line, and the longest hint for which it may. A request too large for any limit
/// would otherwise block everyone.
const HOLDS_PER_CALL: u8 = 2;
const LONGEST_HOLD: Duration = Duration::from_secs(60);
/// How long a target with no credit, or without the model, is passed over.
const SKIP_FOR: Duration = Duration::from_secs(60);

impl State {
    #[inline]
    pub(super) fn on_success(&mut self, permit: &mut Permit, now: Option<Instant>) {
        (self.contact, self.has_succeeded) = (Contact::Answered, true);
        if let Some(now) = now {
            // An answer, however late, shows that the target was slow and not silent.
            if permit.watch.is_some() && self.silence.has_opened_gate() {
                self.breaker.close();
                self.on_close();
            }
            self.silence.on_answer(permit.watch.take(), now);
        }
        let Some(admission) = permit.admission.take() else { return };
        self.skipped_until = None;
        let now = now.or(self.latest).unwrap_or(admission.at);
        self.fleet.on_success(admission.at);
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
                self.breaker.hold_open(now, after(now, limits.cooldown));
                self.silence.on_open(now);
                self.fleet.set_cooldown(limits.cooldown);
                self.on_open();
                Lateness::Down
            }
            lateness => lateness,
        }
    }

    pub(super) fn on_limits(&mut self, permit: &Permit, limits: &RateLimits) {
        if let Some(sent) = sent(permit) {
            self.limiter.on_headers(sent, limits);
        }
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
        (waiter.holds_line, waiter.was_unheard) = (false, failure.is_silence());
        if let Some(sent) = sent(permit).filter(|_| may_be_load(failure)) {
            self.on_refusal(sent, waiter, failure, now);
        }
        if matches!(failure.kind, Kind::QuotaExhausted | Kind::NotFound) && failure.action == Action::Switch {
            if self.skipped_until.replace(now + SKIP_FOR).is_none_or(|until| until <= now) {
                self.event = GateEvent::Skipped(failure.kind);
            }
        } else if failure.counts_against_target()
            && let Some(admission) = permit.admission.take()
        {
            self.blame(admission, waiter, failure, now, limits);
        }
        (waiter.era, waiter.waits_ended) = (self.breaker.era(), self.waits_ended);
    }

    fn on_refusal(&mut self, sent: Sent, waiter: &mut Waiter, failure: &Failure, now: Instant) {
        let (is_rate_limit, hint) = (failure.kind == Kind::RateLimited, failure.wait_hint);
        let crowd = self.in_flight as usize + self.queue.len();
        let refusal = Refusal { sent, next: self.breaker.sent(), is_rate_limit, hint, crowd };
        let pause = self.limiter.on_refusal(now, &refusal);
        if let Some(length) = pause {
            self.pause(now, length);
        }
        if is_rate_limit {
            self.fleet.on_rate_limit(sent.at, pause.is_some(), self.limiter.surprise(), hint);
            waiter.refusals = waiter.refusals.saturating_add(1);
            waiter.holds_line = waiter.holds < HOLDS_PER_CALL
                && hint <= Some(LONGEST_HOLD)
                && self.limiter.is_starving(sent.estimate, waiter.refusals.into(), crowd);
            waiter.holds += u8::from(waiter.holds_line);
        }
    }

    fn blame(&mut self, admission: Admission, waiter: &mut Waiter, failure: &Failure, now: Instant, limits: &Values) {
        let counts = waiter.failures_counted < FAILURES_COUNTED_PER_CALL;
        waiter.failures_counted += u8::from(counts);
        // So that the earliest waiter does not spend all its attempts while others could probe.
        let turns = limits.cooldown.saturating_mul(self.queue.line_len() as u32).min(limits.max_delay());
        waiter.aside_until = self.breaker.is_probe(admission).then(|| after(now, turns));
        match self.breaker.on_failure(admission, now, counts, self.in_flight - 1, limits) {
            Finding::Nothing => {}
            Finding::StillDown => self.fleet.on_probe(self.breaker.cooldown(now, limits)),
            Finding::Run(run) => self.fleet.on_failure(admission.at, run, limits),
            Finding::Down => {
                if failure.is_silence() {
                    self.silence.on_open(now);
                }
                self.fleet.set_cooldown(limits.cooldown);
                self.on_open();
            }
        }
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
}

fn sent(permit: &Permit) -> Option<Sent> {
    let Admission { number, at, .. } = permit.admission?;
    Some(Sent { number, at, estimate: permit.cost, tokens_so_far: permit.tokens_so_far })
}

/// Some targets shed load with a 503, a 500 or a broken connection, so the status does not decide it.
fn may_be_load(failure: &Failure) -> bool {
    let is_turned_away = failure.kind != Kind::Timeout && !failure.is(Circumstance::Unreachable);
    failure.kind == Kind::RateLimited || (failure.counts_against_target() && is_turned_away)
}
