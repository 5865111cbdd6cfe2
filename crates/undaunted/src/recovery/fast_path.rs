//! The first attempt of a call that meets no trouble.
//!
//! Nearly every call finds its primary's gate clear and succeeds. There is nothing to decide for
//! those, so a [`Recovery`] is set up only once that attempt has failed.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::call::Recovery;
use super::plan::Plan;
use super::step::Attempt;
use crate::gate::{Gate, Permit};
use crate::policy::HedgeAfter;

/// A first attempt that is running. Dropping it cancels the call.
pub(crate) struct FastPath<'a> {
    plan: &'a Arc<Plan>,
    started: Instant,
    /// Set while it holds that gate's permit.
    gate: Option<&'a Gate>,
    permit: Permit,
}

impl<'a> FastPath<'a> {
    #[inline]
    pub(crate) fn new(plan: &'a Arc<Plan>, now: Instant) -> Self {
        Self { plan, started: now, gate: None, permit: Permit::default() }
    }

    /// Whether the attempt may go: not if the primary's gate has anything to say, nor if a second attempt
    /// may be needed. The permit is filled in place, since moving it about would be a good part of the call's cost.
    #[inline]
    pub(crate) fn enter(&mut self) -> bool {
        if self.plan.policy.values().hedge_after != HedgeAfter::Never {
            return false;
        }
        let Some(gate) = &self.plan.targets[0].gate else { return true };
        let entered = gate.enter_if_clear(self.started, self.plan.policy.values(), &mut self.permit);
        self.gate = entered.then_some(gate);
        entered
    }

    #[inline]
    pub(crate) fn attempt(&self) -> Attempt {
        Attempt::new(self.plan, 0, 1, self.started, self.plan.policy.values().deadline)
    }

    #[inline]
    pub(crate) fn succeed(&mut self) {
        if let Some(gate) = self.gate.take() {
            gate.on_success(&mut self.permit, None);
        }
    }

    /// Hands the attempt, still running, to a recovery that began at the same time.
    pub(crate) fn hand_over(mut self, recovery: &mut Recovery) {
        self.gate = None;
        recovery.targets[0].waiter = self.permit.waiter();
        recovery.start(0, mem::take(&mut self.permit), Duration::ZERO);
    }
}

impl Drop for FastPath<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(gate) = self.gate {
            gate.on_cancel(&mut self.permit);
        }
    }
}
