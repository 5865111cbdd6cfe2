//! How one call stands with one target: what it has spent there, and when it may go back.

use std::time::{Duration, Instant};

use fastrand::Rng;

use super::{GaveUp, Plan};
use crate::failure::{Circumstance, Failure};
use crate::gate::{Gate, Seat};
use crate::time::after;

/// An attempt that ran this long was probably billed.
const SLOW: Duration = Duration::from_secs(60);
const BAD_SAMPLE_RETRIES: u32 = 2;
/// A backoff is not cut to less than this, since a retry so soon would only fail again.
const SHORTEST_CUT: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct Standing {
    pub(super) seat: Seat,
    /// Why the call will not try this target again.
    pub(super) ended: Option<GaveUp>,
    /// When the target, or its gate, says that it is worth another call.
    pub(super) come_back: Option<Instant>,
    failures: u32,
    slow: u32,
    bad_samples: u32,
    unreachable: u32,
    retried_at_once: bool,
    last_delay: Duration,
    /// When the backoff began, if it is the preset's. One that the user chose is never cut to fit.
    flexible_since: Option<Instant>,
}

impl Standing {
    pub(super) fn count(&mut self, failure: &Failure, ran: Duration, now: Instant) {
        self.failures = self.failures.saturating_add(1);
        self.slow += u32::from(ran >= SLOW);
        self.bad_samples += u32::from(failure.is(Circumstance::BadSample));
        self.unreachable = self.unreachable.saturating_add(failure.is(Circumstance::Unreachable).into());
        self.come_back = failure.wait_hint.map(|hint| after(now, hint));
        self.seat.not_before = self.come_back;
        self.seat.rest_until = None;
    }

    /// The limit that forbids another attempt, if any does.
    pub(super) fn spent(&self, plan: &Plan, target: usize) -> Option<GaveUp> {
        let limits = plan.policy.values();
        let never_answered = || plan.targets[target].gate.as_ref().is_some_and(|gate| !Gate::has_answered(gate));
        if self.unreachable > limits.max_unreachable_retries.min(limits.max_retries) && never_answered() {
            Some(GaveUp::Unreachable)
        } else if self.failures > limits.max_retries
            || self.slow > limits.max_slow_retries
            || self.bad_samples > BAD_SAMPLE_RETRIES
        {
            Some(GaveUp::MaxRetries)
        } else {
            None
        }
    }

    pub(super) fn back_off(&mut self, plan: &Plan, failure: &Failure, now: Instant, rng: &mut Rng) {
        let retry = self.failures - 1;
        let at_once = failure.is(Circumstance::SessionExpired) || plan.policy.retries_at_once(failure.kind);
        self.last_delay = match &plan.delay {
            Some(delay) => delay(failure, retry),
            None if at_once && !std::mem::replace(&mut self.retried_at_once, true) => Duration::ZERO,
            None => plan.policy.curve(failure.kind).delay(retry, self.last_delay, rng),
        };
        self.seat.rest_until = Some(after(now, self.last_delay));
        self.flexible_since = (plan.delay.is_none() && plan.policy.has_preset_backoff(failure.kind)).then_some(now);
    }

    /// Ends the backoff when `max_wait` does, so that the call spends what is left on one last attempt.
    pub(super) fn fit_backoff(&mut self, end: Instant) {
        if self.flexible_since.is_some_and(|since| since + SHORTEST_CUT <= end) {
            self.seat.rest_until = self.seat.rest_until.min(Some(end));
        }
    }
}
