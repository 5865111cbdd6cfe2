//! Callers of one target share what they learn of it, so that one's 429 or outage spares the rest.
//!
//! A classic breaker fails fast, which suits web requests and kills agent runs. This one parks its
//! callers, lets one probe at a time, and releases them when the target is back. It reads no clock
//! and wakes its waiters through [`Waker`](std::task::Waker), so any runtime can use it.

// What only a fleet's store calls has no caller in a build without one.
#![cfg_attr(not(feature = "redis"), allow(dead_code))]

mod accepted;
mod admission;
mod answer_times;
mod breaker;
mod fleet;
mod hedge_budget;
mod name;
mod pace;
mod queue;
mod registry;
mod release;
mod silence;
mod state;
mod streak;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::policy::{Span, Values};
use crate::rate_limits::RateLimits;
use crate::sync::lock;
pub(crate) use admission::{AdmitRequest, Answer, Health, Permit, WaitEstimate, Waiter};
pub use name::model_gate_name;
pub use registry::Gates;
pub(crate) use silence::Lateness;
use state::{GateEvent, State};

/// What the callers of one target know of it. A clone is the same gate.
///
/// Its limits come from the policy of each caller.
#[derive(Debug, Clone)]
pub struct Gate(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    name: Arc<str>,
    state: Mutex<State>,
    courier: Option<Courier>,
}

/// Is told the name of a gate that has news for a fleet. It must not block.
#[derive(Clone)]
struct Courier(Arc<dyn Fn(&str) + Send + Sync>);

impl fmt::Debug for Courier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Courier")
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

/// Whether a gate lets callers through.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Circuit {
    /// The target is taken to be up.
    Closed,
    /// The target is taken to be down.
    Open,
    /// Open, with a probe on its way.
    HalfOpen,
}

/// A gate at one moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GateStatus {
    /// Whether it lets callers through.
    pub circuit: Circuit,
    /// Attempts now running.
    pub in_flight: u32,
    /// Callers in backoff or in line.
    pub waiting: usize,
    /// Sends allowed each second, after a recent 429.
    pub pace: Option<f64>,
    /// What is left of a pause that the target asked for.
    #[serde(rename = "paused_for_ms", with = "crate::millis::optional")]
    pub paused_for: Option<Duration>,
    /// How much longer callers with a fallback will pass it over.
    #[serde(rename = "skipped_for_ms", with = "crate::millis::optional")]
    pub skipped_for: Option<Duration>,
}

impl Gate {
    /// A closed gate. The name is for logs, so keep keys out of it.
    pub fn new(name: impl Into<Arc<str>>) -> Self {
        Self::with_courier(name.into(), None)
    }

    fn with_courier(name: Arc<str>, courier: Option<Courier>) -> Self {
        Self(Arc::new(Shared { name, state: Mutex::default(), courier }))
    }

    /// The name that it is logged under.
    pub fn name(&self) -> &str {
        &self.0.name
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

    pub(crate) fn on_limits(&self, _permit: &mut Permit, _limits: &RateLimits, _now: Instant) {}

    /// Without `now`, the gate learns nothing of how long answers take.
    #[inline]
    pub(crate) fn on_success(&self, permit: &mut Permit, now: Option<Instant>) {
        self.change(|state| {
            state.on_success(permit, now);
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
        self.change(|state| state.has_answered())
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
        status.circuit == Circuit::Closed && status.paused_for.is_none() && status.skipped_for.is_none()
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
        if permit.watch.is_some_and(|watch| watch.is_paid_for) {
            self.change(|state| state.silence.budget.on_win());
        }
    }

    #[inline]
    fn change<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut state = lock(&self.0.state);
        let result = change(&mut state);
        if state.has_news() {
            let event = state.event;
            state.fleet.on_change(event);
            self.spread(state);
        }
        result
    }

    /// A change that came from the fleet, which therefore need not be told of it.
    fn hear(&self, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.0.state);
        change(&mut state);
        self.spread(state);
    }

    #[cold]
    fn spread(&self, mut state: MutexGuard<'_, State>) {
        let ((event, wakers), is_for_fleet) = (state.take_event(), state.fleet.take_has_news());
        // Wakers and subscribers run other people's code, which may take locks of its own.
        drop(state);
        if let Some(Courier(tell)) = self.0.courier.as_ref().filter(|_| is_for_fleet) {
            tell(self.name());
        }
        self.announce(event);
        wakers.into_iter().for_each(std::task::Waker::wake);
    }

    fn announce(&self, event: GateEvent) {
        let gate = self.name();
        match event {
            GateEvent::None | GateEvent::Turn => {}
            GateEvent::Opened => tracing::warn!(gate, "gate opened: the target looks down"),
            GateEvent::Closed => tracing::info!(gate, "gate closed: the target is back"),
            GateEvent::Paused(pause) => {
                tracing::info!(gate, pause = %Span::rounded(pause), "gate paused by a rate limit")
            }
            GateEvent::Skipped(kind) => {
                tracing::warn!(gate, %kind, "gate skipped for a minute by callers with a fallback")
            }
        }
    }
}
