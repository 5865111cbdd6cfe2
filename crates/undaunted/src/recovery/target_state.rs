//! One call's state for one target: how many attempts it has used there, and when it may try again.

use std::time::{Duration, Instant};

use fastrand::Rng;

use super::history::Started;
use super::plan::Plan;
use super::report::GaveUp;
use crate::failure::{Circumstance, Failure};
use crate::gate::{Gate, Waiter};
use crate::time::after;

/// An attempt that ran this long was probably billed.
const SLOW: Duration = Duration::from_secs(60);
const BAD_SAMPLE_RETRIES: u32 = 2;
/// A backoff is not cut to less than this, since a retry so soon would only fail again.
const SHORTEST_CUT: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct TargetState {
    pub(super) waiter: Waiter,
    /// Why the call will not try this target again.
    pub(super) ended: Option<GaveUp>,
    /// When the target, or its gate, says that it is worth another call.
    pub(super) come_back: Option<Instant>,
    /// How often it has been silent for as long as the caller would wait.
    pub(super) silences: u32,
    /// That has happened more often than the caller would have tried.
    pub(super) is_too_slow: bool,
    pub(super) hedges: u32,
    sent: u32,
    failures: u32,
    /// The failures that are bounded by `max_wait`, and not by the preset's count.
    outwaited: u32,
    slow: u32,
    /// Slow attempts that timed out on a target that was silent for everyone.
    unheard: u32,
    bad_samples: u32,
    unreachable: u32,
    retried_at_once: bool,
    last_delay: Duration,
    /// When the backoff began, if it is the preset's. One that the user chose is never cut to fit.
    flexible_since: Option<Instant>,
}

impl TargetState {
    pub(super) fn on_send(&mut self, is_hedge: bool) {
        self.sent = self.sent.saturating_add(1);
        self.hedges += u32::from(is_hedge);
    }

    pub(super) fn on_failure(&mut self, plan: &Plan, attempt: Started, failure: &Failure, now: Instant) {
        let is_down = plan.targets[attempt.target].gate.as_ref().is_some_and(Gate::is_open);
        // With no backoff there is no waiting, so `max_wait` would never end the call.
        let waits = self.failures == 0 || !self.last_delay.is_zero();
        let is_unavailable = failure.means_unavailable() || (is_down && failure.counts_against_target());
        // An attempt that brought content was billed, so it counts towards `max_retries` whatever broke it.
        self.outwaited += u32::from(plan.policy.values().outwaits && is_unavailable && waits && !attempt.has_content);
        self.failures = self.failures.saturating_add(1);
        // An attempt that hung was not billed, so where attempts are known to hang only the count bounds them.
        let has_hung =
            failure.is_silence() && plan.targets[attempt.target].gate.as_ref().is_some_and(|gate| gate.is_hanging(now));
        if now.saturating_duration_since(attempt.at) >= SLOW && !has_hung {
            *(if is_down && failure.is_silence() { &mut self.unheard } else { &mut self.slow }) += 1;
        }
        self.bad_samples += u32::from(failure.is(Circumstance::BadSample));
        self.unreachable = self.unreachable.saturating_add(failure.is(Circumstance::Unreachable).into());
        self.come_back = failure.wait_hint.map(|hint| after(now, hint));
        // The other of two attempts may have brought a hint that still binds.
        self.waiter.not_before = self.come_back.max(self.waiter.not_before);
        self.waiter.rest_until = None;
    }

    /// The limit that forbids another attempt, if any does.
    pub(super) fn spent(&self, plan: &Plan, target: usize) -> Option<GaveUp> {
        let limits = plan.policy.values();
        let never_answered = || plan.targets[target].gate.as_ref().is_some_and(|gate| !gate.has_answered());
        if self.unreachable > limits.max_unreachable_retries.min(limits.max_retries) && never_answered() {
            Some(GaveUp::Unreachable)
        } else if self.is_too_slow {
            Some(GaveUp::CallerTimeout)
        } else if !self.may_send(plan) || self.bad_samples > BAD_SAMPLE_RETRIES {
            Some(GaveUp::MaxRetries)
        } else {
            None
        }
    }

    pub(super) fn may_send(&self, plan: &Plan) -> bool {
        self.count_reached(plan).is_none()
    }

    /// As [`may_send`](Self::may_send), beside an attempt that has already run for `age` and may yet prove slow.
    pub(super) fn may_hedge(&self, plan: &Plan, age: Duration) -> bool {
        let is_within_slow = self.slow + u32::from(age >= SLOW) <= plan.policy.values().max_slow_retries;
        self.ended.is_none() && self.may_send(plan) && is_within_slow
    }

    /// The setting whose count of attempts is used up, if one is.
    pub(super) fn count_reached(&self, plan: &Plan) -> Option<&'static str> {
        let limits = plan.policy.values();
        // Timeouts at a dead target were not billed. With hedges they come in pairs, and each pair counts as one.
        let slow = self.slow + if self.hedges > 0 { self.unheard / 2 } else { self.unheard };
        if self.sent - self.outwaited > limits.max_retries {
            Some("max_retries")
        } else {
            (slow > limits.max_slow_retries).then_some("max_slow_retries")
        }
    }

    /// Whether the target has had its share of retries, so that only the lack of a fallback keeps the call here.
    pub(super) fn has_had_its_turn(&self, plan: &Plan) -> bool {
        self.failures > plan.policy.values().max_retries
    }

    pub(super) fn back_off(&mut self, plan: &Plan, failure: &Failure, now: Instant, rng: &mut Rng) {
        let retry = self.failures - 1;
        let at_once = failure.is(Circumstance::SessionExpired) || plan.policy.retries_at_once(failure.kind);
        self.last_delay = match &plan.delay {
            Some(delay) => delay(failure, retry),
            None if at_once && !std::mem::replace(&mut self.retried_at_once, true) => Duration::ZERO,
            None => plan.policy.curve(failure.kind).delay(retry, self.last_delay, rng),
        };
        self.waiter.rest_until = Some(after(now, self.last_delay));
        self.flexible_since = (plan.delay.is_none() && plan.policy.has_preset_backoff(failure.kind)).then_some(now);
    }

    /// Ends the backoff when `max_wait` does, so that the call spends what is left on one last attempt.
    pub(super) fn fit_backoff(&mut self, end: Instant) {
        if self.flexible_since.is_some_and(|since| since + SHORTEST_CUT <= end) {
            self.waiter.rest_until = self.waiter.rest_until.min(Some(end));
        }
    }
}
