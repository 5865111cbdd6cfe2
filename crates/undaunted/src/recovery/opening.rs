//! The first attempt of a call that meets no trouble.
//!
//! Nearly every call finds its primary's gate clear and succeeds. There is nothing to decide for
//! those, so a [`Recovery`] is set up only once that attempt has failed.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Attempt, Plan, Recovery};
use crate::gate::{Gate, Permit};

/// A first attempt that is running. Dropping it cancels the call.
pub(crate) struct Opening<'a> {
    plan: &'a Arc<Plan>,
    started: Instant,
    /// Taken when the permit has been handed back or on.
    gate: Option<&'a Gate>,
    permit: Permit,
}

impl<'a> Opening<'a> {
    /// `None` if the primary's gate has anything to say.
    #[inline]
    pub(crate) fn begin(plan: &'a Arc<Plan>, now: Instant) -> Option<Self> {
        let gate = plan.targets[0].gate.as_ref();
        let permit = match gate {
            Some(gate) => gate.enter_if_clear(now, plan.policy.values())?,
            None => Permit::default(),
        };
        Some(Self { plan, started: now, gate, permit })
    }

    #[inline]
    pub(crate) fn attempt(&self) -> Attempt {
        Attempt::new(self.plan, 0, 1, self.started, self.plan.policy.values().deadline)
    }

    #[inline]
    pub(crate) fn succeed(&mut self) {
        if let Some(gate) = self.gate.take() {
            gate.on_success(mem::take(&mut self.permit));
        }
    }

    /// Hands the attempt, still running, to a recovery that began at the same time.
    pub(crate) fn hand_over(mut self, recovery: &mut Recovery) {
        self.gate = None;
        recovery.first_seat = self.permit.seat();
        recovery.start(0, mem::take(&mut self.permit), Duration::ZERO);
    }
}

impl Drop for Opening<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(gate) = self.gate {
            gate.on_cancel(mem::take(&mut self.permit));
        }
    }
}
