//! A gate as its callers hold it: shared state behind a lock.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::admission::{AdmitRequest, Answer, Permit, Waiter};
use super::event::GateEvent;
use super::silence::Lateness;
use super::state::{Contact, State};
use super::status::{Circuit, GateStatus};
use crate::failure::Failure;
use crate::policy::Values;
use crate::rate_limits::RateLimits;
use crate::sync::lock;

/// What the callers of one target know of it. A clone is the same gate.
///
/// Its limits come from the policy of each caller.
#[derive(Debug, Clone)]
pub struct Gate(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    name: Arc<str>,
    state: Mutex<State>,
    notifier: Option<FleetNotifier>,
}

/// Is told the name of a gate that has news for a fleet. It must not block.
#[derive(Clone)]
pub(super) struct FleetNotifier(pub(super) Arc<dyn Fn(&str) + Send + Sync>);

impl fmt::Debug for FleetNotifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("FleetNotifier")
    }
}

/// A place among a gate's running attempts, kept by one that nobody waits for any more.
#[derive(Debug)]
pub(crate) struct Occupancy(Gate);

impl Drop for Occupancy {
    fn drop(&mut self) {
        self.0.on_cancel(&mut Permit::default());
    }
}

impl Gate {
    /// A closed gate. The name is for logs, so keep keys out of it.
    pub fn new(name: impl Into<Arc<str>>) -> Self {
        Self::with_notifier(name.into(), None)
    }

    pub(super) fn with_notifier(name: Arc<str>, notifier: Option<FleetNotifier>) -> Self {
        Self(Arc::new(Shared { name, state: Mutex::default(), notifier }))
    }

    /// The name that it is logged under.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Whether anyone but the registry holds it.
    pub(super) fn is_in_use(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    /// How things stand at `now`.
    pub fn status(&self, now: Instant) -> GateStatus {
        self.change(|state| state.status(now))
    }

    #[inline]
    pub(crate) fn enter_if_clear(&self, now: Instant, limits: &Values, permit: &mut Permit) -> bool {
        lock(&self.0.state).enter_if_clear(now, limits, permit)
    }

    pub(crate) fn ask(&self, waiter: &mut Waiter, request: &AdmitRequest<'_>) -> Answer {
        self.change(|state| state.ask(waiter, request))
    }

    pub(crate) fn leave(&self, waiter: &mut Waiter) {
        if waiter.is_waiting() {
            self.change(|state| state.leave(waiter));
        }
    }

    /// The attempt goes on, but has given its first content, and so shown that the target is up.
    pub(crate) fn on_content(&self, permit: &mut Permit, now: Instant) {
        self.change(|state| state.on_success(permit, Some(now)));
    }

    /// The target is at work on an attempt that has no content yet.
    pub(crate) fn on_progress(&self, now: Instant) {
        self.change(|state| state.silence.on_sign_of_life(now));
    }

    pub(crate) fn on_limits(&self, permit: &mut Permit, limits: &RateLimits, _now: Instant) {
        self.change(|state| state.on_limits(permit, limits));
    }

    /// Without `now`, the gate learns nothing of how long answers take, or of what they cost.
    #[inline]
    pub(crate) fn on_success(&self, permit: &mut Permit, now: Option<Instant>) {
        self.change(|state| {
            state.on_success(permit, now);
            if let (Some(_), Some(used)) = (now, permit.used) {
                state.limiter.on_usage(permit.cost, used.total());
            }
            state.release(permit);
        });
    }

    pub(crate) fn on_failure(
        &self,
        permit: &mut Permit,
        waiter: &mut Waiter,
        failure: &Failure,
        now: Instant,
        limits: &Values,
    ) {
        self.change(|state| {
            state.on_failure(permit, waiter, failure, now, limits);
            state.release(permit);
        });
    }

    /// The attempt was dropped, and says nothing of the target.
    pub(crate) fn on_cancel(&self, permit: &mut Permit) {
        self.change(|state| state.release(permit));
    }

    pub(crate) fn has_answered(&self) -> bool {
        self.change(|state| state.contact == Contact::Answered)
    }

    pub(crate) fn has_succeeded(&self) -> bool {
        self.change(|state| state.has_succeeded)
    }

    pub(crate) fn is_open(&self) -> bool {
        self.change(|state| state.breaker.next_probe().is_some())
    }

    /// Whether a newcomer would probably be let in.
    pub(crate) fn is_clear(&self, now: Instant) -> bool {
        let status = self.status(now);
        status.circuit == Circuit::Closed
            && status.paused_for.or(status.skipped_for).is_none()
            && !status.out_of_service
    }

    /// While it is out, nothing is sent to the target. The fleet is not told.
    pub(crate) fn set_out_of_service(&self, is_out: bool) {
        self.change(|state| {
            if std::mem::replace(&mut state.is_out_of_service, is_out) != is_out {
                state.event = GateEvent::Steered;
            }
        });
    }

    /// Ends any pause, skip, cooldown, backoff and hint, so that the first in line goes at once.
    pub(crate) fn try_now(&self, now: Instant) {
        self.change(|state| state.end_waits(now));
    }

    /// Counts one more attempt as running, until the result is dropped.
    pub(crate) fn occupy(&self) -> Occupancy {
        self.change(|state| state.in_flight += 1);
        Occupancy(self.clone())
    }

    pub(crate) fn lateness(&self, permit: &mut Permit, now: Instant, limits: &Values) -> Lateness {
        self.change(|state| state.lateness(permit, now, limits))
    }

    /// Whether an attempt that is still silent has run for long enough to be held against the target.
    pub(crate) fn is_unusually_slow(&self, permit: &Permit, now: Instant) -> bool {
        let Some(admission) = permit.admission else { return false };
        let is_stream = permit.watch.is_some_and(|watch| watch.is_stream);
        self.change(|state| {
            state.breaker.is_probe(admission) || state.silence.is_unusual(now - admission.at, is_stream)
        })
    }

    /// How long all but the slowest answers take, if any have been seen.
    pub(crate) fn usual_answer_time(&self, is_stream: bool) -> Option<Duration> {
        self.change(|state| state.silence.usual(is_stream))
    }

    pub(crate) fn can_afford_hedge(&self, limits: &Values) -> bool {
        self.change(|state| state.silence.budget.allows(limits.hedge_after))
    }

    pub(crate) fn pay_for_hedge(&self, permit: &mut Permit) {
        if let Some(watch) = &mut permit.watch {
            watch.is_paid_for = true;
            self.change(|state| state.silence.budget.on_hedge());
        }
    }

    pub(crate) fn on_hedge_won(&self, permit: &Permit) {
        if let Some(watch) = permit.watch {
            self.change(|state| state.silence.on_hedge_won(watch));
        }
    }

    /// Whether some attempts have lately hung, so that one that times out in silence was probably not being served.
    pub(crate) fn is_hanging(&self, now: Instant) -> bool {
        self.change(|state| state.silence.is_hanging(now))
    }

    #[inline]
    pub(super) fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = lock(&self.0.state);
        let result = change(&mut state);
        if state.has_news() {
            let event = state.event;
            state.fleet.on_change(event);
            self.publish(state);
        }
        result
    }

    /// A change that came from the fleet, which therefore need not be told of it.
    pub(super) fn hear(&self, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.0.state);
        change(&mut state);
        self.publish(state);
    }

    #[cold]
    fn publish(&self, mut state: MutexGuard<'_, State>) {
        let ((event, wakers), is_for_fleet) = (state.take_event(), state.fleet.take_has_news());
        // Wakers and subscribers run other people's code, which may take locks of its own.
        drop(state);
        if let Some(FleetNotifier(tell)) = self.0.notifier.as_ref().filter(|_| is_for_fleet) {
            tell(self.name());
        }
        event.log(self.name());
        wakers.into_iter().for_each(std::task::Waker::wake);
    }
}
