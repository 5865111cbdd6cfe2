//! One attempt, from its start to a good end. What follows a bad one is in `judge`.

use std::mem;
use std::time::{Duration, Instant};

use super::history::Started;
use super::{Attempt, Outcome, Phase, Recovery, Step};
use crate::gate::Permit;
use crate::usage::Usage;

impl Recovery {
    pub(super) fn start(&mut self, target: usize, permit: Permit, wait: Duration) -> Step {
        let now = self.now;
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(now));
        let number = self.attempt_count().saturating_add(1);
        self.history.latest = Some(Started { number, target, wait, at: now });
        self.furthest = self.furthest.max(target);
        self.phase = Phase::Running { permit };
        Step::Attempt(Attempt::new(&self.plan, target, number, now, left))
    }

    /// The running attempt succeeded.
    pub fn handle_success(&mut self, now: Instant) {
        let Some((attempt, mut permit)) = self.end_attempt(now) else { return };
        if let Some(gate) = &self.plan.targets[attempt.target].gate {
            gate.on_success(&mut permit);
        }
        self.phase = Phase::Finished(Outcome::Success, None);
    }

    /// The running attempt has streamed its first content, which shows the gate that the target is up.
    pub fn handle_content(&mut self) {
        if let (Phase::Running { permit }, Some(attempt)) = (&mut self.phase, self.history.latest)
            && let Some(gate) = &self.plan.targets[attempt.target].gate
        {
            gate.on_content(permit);
        }
    }

    /// Part of the running attempt's answer has reached the caller, so it will be the last.
    pub fn commit(&mut self) {
        self.committed = true;
    }

    /// Adds tokens that the latest attempt used, whether or not it failed.
    pub fn handle_usage(&mut self, usage: Usage) {
        let history = &mut self.history;
        *history.usage.get_or_insert_default() += usage;
        if let Some(prices) = history.latest.and_then(|latest| self.plan.targets[latest.target].prices) {
            *history.cost.get_or_insert_default() += prices.cost(usage);
        }
    }

    pub(super) fn end_attempt(&mut self, now: Instant) -> Option<(Started, Permit)> {
        let Phase::Running { permit } = &mut self.phase else { return None };
        let ended = (self.history.latest?, mem::take(permit));
        self.now = now;
        self.phase = Phase::Choosing { since: Some(now), announce: false };
        Some(ended)
    }
}
