//! The state of one call, from its start to its finish.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::history::History;
use super::plan::Plan;
use super::report::{GaveUp, Outcome};
use super::running::{ReadTimeout, Running};
use super::step::Abandoned;
use super::target_state::TargetState;
use crate::gate::{Occupancy, Permit};
use crate::time::{after, earlier};

/// The state of one call. Dropping it cancels the call, and frees its place at every gate.
#[derive(Debug)]
pub struct Recovery {
    pub(super) plan: Arc<Plan>,
    pub(super) phase: Phase,
    pub(super) started: Instant,
    /// The latest time that the driver has given.
    pub(super) now: Instant,
    pub(super) deadline: Option<Instant>,
    pub(super) patience: Option<Patience>,
    pub(super) read_timeout: Option<ReadTimeout>,
    pub(super) timeout_retries: u32,
    pub(super) wait_left: Option<Duration>,
    pub(super) waiting: Option<Waiting>,
    /// One for each target in the plan.
    pub(super) targets: Vec<TargetState>,
    /// Two at most, the older first.
    pub(super) running: Vec<Running>,
    /// Attempts that are over, though the driver has not been told to drop them.
    pub(super) abandoned: VecDeque<(u32, Abandoned)>,
    /// When next to think about a second attempt.
    pub(super) hedge_at: Option<Instant>,
    /// The last target in the plan that has been tried.
    pub(super) furthest: usize,
    /// The one target that the call may still use, when it may not fall back.
    pub(super) only: Option<usize>,
    /// A write may have happened. A later refusal does not clear this.
    pub(super) in_doubt: bool,
    pub(super) committed: bool,
    pub(super) repairs: bool,
    /// How many more times a committed answer that breaks off may be carried on.
    pub(super) continuations: u8,
    pub(super) verifies: bool,
    /// An attempt may go on after its caller stops waiting. It then keeps its place at the gate, in `left_running`.
    pub(super) outlives: bool,
    /// An attempt has been left running, so it may take effect yet.
    pub(super) has_straggler: bool,
    pub(super) left_running: Option<Occupancy>,
    /// The tokens that the request is expected to use; 0 if that is not known.
    pub(super) cost: u64,
    pub(super) rng: Option<Rng>,
    pub(super) history: History,
}

#[derive(Debug)]
pub(super) enum Phase {
    /// Looking for a target, `since` a time or from the next poll.
    Choosing {
        since: Option<Instant>,
        announce: bool,
    },
    /// Let in by a gate, while the driver announces the retry.
    Admitted {
        target: usize,
        permit: Permit,
        wait: Duration,
    },
    Running,
    Repairing,
    Verifying,
    Finished(Outcome, Option<GaveUp>),
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Waiting {
    pub(super) ask_at: Option<Instant>,
    /// As `ask_at`, but leaving out the call's own time limits.
    pub(super) rests_until: Option<Instant>,
    /// The target likely to be next, and when.
    pub(super) target: usize,
    pub(super) expected: Instant,
}

/// The caller's own timeout.
#[derive(Debug, Clone, Copy)]
pub(super) struct Patience {
    pub(super) length: Duration,
    /// When the caller last had a sign of life.
    pub(super) since: Instant,
}

impl Recovery {
    /// Begins a call at `now`.
    pub fn new(plan: Arc<Plan>, now: Instant) -> Self {
        let mut recovery = Self {
            plan,
            phase: Phase::Choosing { since: None, announce: false },
            started: now,
            now,
            deadline: None,
            patience: None,
            read_timeout: None,
            timeout_retries: 0,
            wait_left: None,
            waiting: None,
            targets: Vec::new(),
            running: Vec::with_capacity(1),
            abandoned: VecDeque::new(),
            hedge_at: None,
            furthest: 0,
            only: None,
            in_doubt: false,
            committed: false,
            repairs: false,
            continuations: 0,
            verifies: false,
            outlives: false,
            has_straggler: false,
            left_running: None,
            cost: 0,
            rng: None,
            history: History::default(),
        };
        recovery.renew_limits(now);
        recovery
    }

    /// When the caller will leave, if it hears nothing more.
    pub(super) fn patience_ends(&self) -> Option<Instant> {
        let Patience { length, since } = self.patience?;
        (!self.committed && !self.running.iter().any(Running::waits_for_caller)).then(|| after(since, length))
    }

    /// When the call must be over, as things stand.
    pub(super) fn ends(&self) -> Option<Instant> {
        earlier(self.deadline, self.patience_ends())
    }

    /// Which limit [`ends`](Self::ends) is.
    pub(super) fn why_it_ends(&self) -> GaveUp {
        if self.ends() == self.deadline { GaveUp::Deadline } else { GaveUp::CallerTimeout }
    }

    pub(super) fn renew_limits(&mut self, now: Instant) {
        let limits = self.plan.policy.values();
        self.deadline = limits.deadline.map(|deadline| after(now, deadline));
        self.wait_left = limits.max_wait;
        self.targets = self.plan.targets.iter().map(|_| TargetState::default()).collect();
        self.renew_patience(now);
    }

    pub(super) fn renew_patience(&mut self, now: Instant) {
        if let Some(patience) = &mut self.patience {
            patience.since = now;
        }
    }

    pub(super) fn leave_queues(&mut self) {
        for (target, state) in self.plan.targets.iter().zip(&mut self.targets) {
            target.leave(&mut state.waiter);
        }
    }

    /// Ends the call, and gives back whatever it holds at any gate.
    pub(super) fn finish(&mut self, outcome: Outcome, why: Option<GaveUp>) {
        self.leave_queues();
        if let Phase::Admitted { target, mut permit, .. } =
            std::mem::replace(&mut self.phase, Phase::Finished(outcome, why))
        {
            self.plan.targets[target].on_cancel(&mut permit);
        }
        for Running { attempt, mut permit, .. } in self.running.drain(..) {
            self.plan.targets[attempt.target].on_cancel(&mut permit);
            self.history.push_cancelled(attempt, self.now);
        }
    }
}

impl Drop for Recovery {
    fn drop(&mut self) {
        if !self.is_finished() {
            self.finish(Outcome::Cancelled, None);
        }
    }
}
