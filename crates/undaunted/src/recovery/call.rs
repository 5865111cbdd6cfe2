//! The state of one call, and what can be set on it and read from it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::history::{Failed, History};
use super::plan::Plan;
use super::report::{GaveUp, Outcome};
use super::running::{ReadTimeout, Running};
use super::step::Abandoned;
use super::target_state::TargetState;
use crate::failure::{Circumstance, Failure};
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
    /// An attempt that nobody waits for may go on, and then keeps its place at the gate in `left_running`.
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
    /// As `ask_at`, but for the call's own limits.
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

    /// Makes its jitter repeatable.
    #[must_use]
    pub fn seeded(mut self, seed: u64) -> Self {
        self.rng = Some(Rng::with_seed(seed));
        self
    }

    /// Asks for [`Step::Repair`](super::Step::Repair) after an invalid or overlong request.
    #[must_use]
    pub fn with_repair(mut self) -> Self {
        self.repairs = true;
        self
    }

    /// Asks for [`Step::Repair`](super::Step::Repair) when an answer breaks off after part of it was delivered, up to
    /// three times. A repair then means that the request now asks for the rest, and is retried as any failure is.
    #[must_use]
    pub fn with_continuation(mut self) -> Self {
        self.continuations = 3;
        self
    }

    /// Says how many tokens the request is expected to use, for a target that limits them.
    #[must_use]
    pub fn with_cost(mut self, tokens: u64) -> Self {
        self.cost = tokens;
        self
    }

    /// Says that the caller leaves after this long, unless an attempt is [renewed](super::Signal::Renewed) or
    /// committed meanwhile.
    ///
    /// The call ends by then. Unlike a deadline, that is held against a target that was silent throughout, and
    /// if the policy allows hedges, a fallback is started shortly before.
    #[must_use]
    pub fn with_patience(mut self, patience: Duration) -> Self {
        self.patience = Some(Patience { length: patience, since: self.now });
        self
    }

    /// Says that the caller would not have waited longer than this for any [bytes](super::Signal::Bytes) from a
    /// target. It covers no wait between attempts.
    ///
    /// A target that is silent for so long is not tried again in this call. It is blamed, and a fallback is started,
    /// as for [`with_patience`](Self::with_patience).
    #[must_use]
    pub fn with_read_timeout(mut self, timeout: Duration) -> Self {
        self.read_timeout = Some(ReadTimeout { length: timeout, ends_at_head: false });
        self
    }

    /// As [`with_read_timeout`](Self::with_read_timeout), for a caller that times only the wait for the first bytes.
    #[must_use]
    pub fn with_head_timeout(mut self, timeout: Duration) -> Self {
        self.read_timeout = Some(ReadTimeout { length: timeout, ends_at_head: true });
        self
    }

    /// Replaces the policy's deadline, from the next step on.
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.deadline = deadline;
    }

    /// When the call must be over.
    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    /// While it waits: when time alone will have let it go on, as after a backoff or a pause. `None`
    /// if it waits on other callers. A driver on a clock of its own may jump to this time.
    pub fn rests_until(&self) -> Option<Instant> {
        self.waiting().and_then(|waiting| waiting.rests_until)
    }

    /// While it waits: the index of the target that is likely to be tried next, and about when.
    pub fn waits_for(&self) -> Option<(usize, Instant)> {
        self.waiting().map(|waiting| (waiting.target, waiting.expected))
    }

    fn waiting(&self) -> Option<Waiting> {
        self.waiting.filter(|_| matches!(self.phase, Phase::Choosing { .. }))
    }

    /// The plan that it follows.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// How many attempts have been started.
    pub fn attempt_count(&self) -> u32 {
        self.history.count
    }

    /// Whether the attempt with this number has been started, and has neither ended nor been abandoned.
    pub fn is_running(&self, number: u32) -> bool {
        self.running.iter().any(|running| running.attempt.number == number)
    }

    /// The failure of the latest attempt that failed.
    pub fn last_failure(&self) -> Option<&Failure> {
        self.history.failed.last().map(|failed| &failed.failure)
    }

    /// The target of the latest attempt that failed, for which any repair is meant.
    pub fn last_failed_target(&self) -> Option<usize> {
        self.history.failed.last().map(|failed| failed.attempt.target)
    }

    /// The number of the attempt whose answer a successful call hands over. It need not be the last:
    /// an earlier one may have beaten a second, or given a suspect answer on which nothing improved.
    pub fn winner(&self) -> Option<u32> {
        self.history.winner.map(|winner| winner.number)
    }

    /// The target whose last error a failed call returns, if anything was sent.
    pub fn leading_target(&self) -> Option<usize> {
        let rank = |failed: &&Failed| (failed.failure.is(Circumstance::PassedOver), failed.attempt.target);
        self.only.or_else(|| self.history.failed.iter().min_by_key(rank).map(|failed| failed.attempt.target))
    }

    /// The number of the attempt whose error a failed call returns, if anything was sent.
    pub fn leading_attempt(&self) -> Option<u32> {
        self.history.last_failed_on(self.leading_target()?)
    }

    /// Whether the answer of an attempt that has ended is the caller's, or may yet be.
    pub(crate) fn may_hand_over(&self, number: u32) -> bool {
        self.history.winner.or(self.history.suspect).is_some_and(|attempt| attempt.number == number)
    }

    pub(crate) fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Finished(..))
    }

    pub(crate) fn started(&self) -> Instant {
        self.started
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
