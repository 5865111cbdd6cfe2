//! What stays the same from one call of an operation to the next.

use std::fmt;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::effect::Effect;
use crate::failure::Failure;
use crate::gate::{AdmitRequest, Answer, Gate, Health, Permit, WaitEstimate, Waiter};
use crate::policy::Policy;
use crate::usage::Prices;

/// Somewhere to send a call: a provider, a server, a tool. A clone shares the gate.
#[derive(Debug, Clone)]
pub struct Target {
    pub(super) name: Arc<str>,
    pub(super) gate: Option<Gate>,
    pub(super) prices: Option<Prices>,
}

impl Target {
    /// A target with a new gate. The name appears in reports, errors and logs, so keep keys out of it.
    pub fn new(name: impl Into<Arc<str>>) -> Self {
        let name = name.into();
        Self::ungated(name.clone()).with_gate(Gate::new(name))
    }

    /// A target whose callers share nothing.
    pub fn ungated(name: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), gate: None, prices: None }
    }

    /// Uses a gate that others use too.
    #[must_use]
    pub fn with_gate(self, gate: Gate) -> Self {
        Self { gate: Some(gate), ..self }
    }

    /// Sets the prices from which reports work out a cost.
    #[must_use]
    pub fn with_prices(self, prices: impl Into<Option<Prices>>) -> Self {
        Self { prices: prices.into(), ..self }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its gate.
    pub fn gate(&self) -> Option<&Gate> {
        self.gate.as_ref()
    }

    pub(super) fn ask(&self, waiter: &mut Waiter, request: &AdmitRequest<'_>) -> Answer {
        match (&self.gate, waiter.ready_at(request.now)) {
            (Some(gate), _) => gate.ask(waiter, request),
            (None, Some(at)) => {
                Answer::Wait(WaitEstimate { ask_at: Some(at), earliest: at, expected: at, health: Health::Up })
            }
            (None, None) => Answer::Enter(Permit::default()),
        }
    }

    pub(super) fn leave(&self, waiter: &mut Waiter) {
        if let Some(gate) = &self.gate {
            gate.leave(waiter);
        }
    }

    pub(super) fn on_cancel(&self, permit: &mut Permit) {
        if let Some(gate) = &self.gate {
            gate.on_cancel(permit);
        }
    }
}

impl From<&str> for Target {
    fn from(name: &str) -> Self {
        Self::new(name)
    }
}

impl From<String> for Target {
    fn from(name: String) -> Self {
        Self::new(name)
    }
}

type Delay = dyn Fn(&Failure, u32) -> Duration + Send + Sync;

/// An operation: its name, its policy, and its targets in order of preference.
#[derive(Clone)]
pub struct Plan {
    pub(super) name: Arc<str>,
    pub(super) policy: Policy,
    pub(super) targets: Vec<Target>,
    pub(super) effect: Effect,
    pub(super) deduplicated: bool,
    pub(super) streaming: bool,
    stateful: bool,
    pub(super) delay: Option<Arc<Delay>>,
}

impl Plan {
    /// A safe operation with one target of the same name.
    pub fn new(name: impl Into<Arc<str>>, policy: Policy) -> Self {
        let name = name.into();
        Self::over(name.clone(), policy, [Target::new(name)])
    }

    /// A safe operation over a primary target and its fallbacks.
    ///
    /// # Panics
    ///
    /// If there are no targets.
    pub fn over(
        name: impl Into<Arc<str>>,
        policy: Policy,
        targets: impl IntoIterator<Item = impl Into<Target>>,
    ) -> Self {
        let (name, effect) = (name.into(), Effect::Safe);
        Self {
            name,
            policy,
            targets: Vec::new(),
            effect,
            deduplicated: false,
            streaming: false,
            stateful: false,
            delay: None,
        }
        .with_targets(targets)
    }

    /// Replaces the targets: the primary, then each fallback.
    ///
    /// # Panics
    ///
    /// If there are none.
    #[must_use]
    pub fn with_targets(mut self, targets: impl IntoIterator<Item = impl Into<Target>>) -> Self {
        self.targets = targets.into_iter().map(Into::into).collect();
        assert!(!self.targets.is_empty(), "the operation `{}` needs at least one target", self.name);
        self
    }

    /// Says whether repeating the operation can do harm.
    #[must_use]
    pub fn with_effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    /// Declares that the receiver of a write drops repeats of its key. A write of unknown delivery
    /// may then be sent again, to that target only.
    #[must_use]
    pub fn deduplicated(self) -> Self {
        Self { deduplicated: true, ..self }
    }

    /// Gives attempts the policy's [`stream_timeout`](Policy::stream_timeout).
    #[must_use]
    pub fn streaming(self) -> Self {
        Self { streaming: true, ..self }
    }

    /// Declares that the request changes state at its target, as by adding a turn to a stored conversation.
    /// It is retried after a failure, but never sent twice at once, nor again after any answer.
    #[must_use]
    pub fn stateful(self) -> Self {
        Self { stateful: true, ..self }
    }

    /// Replaces the policy's backoff with a function of the failure and the retry's number, from 0.
    /// A target's hint is still a floor, and `max_wait` still a ceiling.
    #[must_use]
    pub fn with_delay(self, delay: impl Fn(&Failure, u32) -> Duration + Send + Sync + 'static) -> Self {
        Self { delay: Some(Arc::new(delay)), ..self }
    }

    /// The operation's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The policy.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// The primary target, then each fallback.
    pub fn targets(&self) -> &[Target] {
        &self.targets
    }

    /// Whether repeating the operation can do harm.
    pub fn effect(&self) -> Effect {
        self.effect
    }

    /// Whether the request may be sent again although it has not failed.
    pub(super) fn is_repeatable(&self) -> bool {
        self.effect == Effect::Safe && !self.stateful
    }

    pub(super) fn admit_request<'a>(
        &'a self,
        now: Instant,
        cost: u64,
        waker: Option<&'a Waker>,
        last_resort: bool,
    ) -> AdmitRequest<'a> {
        AdmitRequest { now, limits: self.policy.values(), cost, is_stream: self.streaming, waker, last_resort }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Plan")
            .field("name", &self.name)
            .field("policy", &self.policy)
            .field("targets", &self.targets)
            .field("effect", &self.effect)
            .finish_non_exhaustive()
    }
}
