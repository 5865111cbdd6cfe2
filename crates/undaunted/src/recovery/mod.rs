//! Every decision about retrying, made once, for every front.
//!
//! [`Recovery`] does no I/O and reads no clock. A driver gives it the time and the end of each
//! attempt, and it answers with the next [`Step`]. Most programs use the ready-made driver,
//! [`Executor`](crate::Executor); this one runs on a clock of its own:
//!
//! ```
//! use std::{sync::Arc, task::Waker, time::Instant};
//! use undaunted::recovery::{Outcome, Plan, Recovery, Step};
//! use undaunted::{Kind, Policy};
//!
//! let mut now = Instant::now();
//! let mut recovery = Recovery::new(Arc::new(Plan::new("search", Policy::tool())), now);
//! let outcome = loop {
//!     match recovery.poll(now, Waker::noop()) {
//!         Step::Attempt(attempt) if attempt.number() < 3 => recovery.handle_failure(now, Kind::Overloaded.into()),
//!         Step::Attempt(_) => recovery.handle_success(now),
//!         Step::Wait { until: Some(until) } => now = until,
//!         Step::Finish(outcome) => break outcome,
//!         _ => {}
//!     }
//! };
//! assert_eq!((outcome, recovery.report().attempt_count()), (Outcome::Success, 3));
//! ```

mod choose;
mod effect;
mod history;
mod judge;
mod opening;
mod plan;
mod report;
mod running;
mod standing;
mod step;
pub(crate) mod write;

use std::mem;
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::failure::Failure;
use crate::gate::{Permit, Seat};
use crate::time::after;
use choose::Choice;
pub use effect::Effect;
use history::History;
pub(crate) use opening::Opening;
pub use plan::{Plan, Target};
pub use report::{AttemptReport, GaveUp, Outcome, Report};
use standing::Standing;
pub use step::{Attempt, Retry, Step};

/// The state of one call. Dropping it cancels the call, and frees its place at every gate.
#[derive(Debug)]
pub struct Recovery {
    plan: Arc<Plan>,
    phase: Phase,
    started: Instant,
    /// The latest time that the driver has given.
    now: Instant,
    deadline: Option<Instant>,
    wait_left: Option<Duration>,
    rests_until: Option<Instant>,
    /// One for each target; empty until the call meets trouble, while `first_seat` serves.
    standings: Vec<Standing>,
    first_seat: Seat,
    /// The last target in the plan that has been tried.
    furthest: usize,
    /// The one target that the call may still use, when it may not fall back.
    only: Option<usize>,
    /// A write may have happened. A later refusal does not clear this.
    in_doubt: bool,
    committed: bool,
    repairs: bool,
    verifies: bool,
    rng: Option<Rng>,
    history: History,
}

#[derive(Debug)]
enum Phase {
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
    Running {
        permit: Permit,
    },
    Repairing,
    Verifying,
    Finished(Outcome, Option<GaveUp>),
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
            wait_left: None,
            rests_until: None,
            standings: Vec::new(),
            first_seat: Seat::default(),
            furthest: 0,
            only: None,
            in_doubt: false,
            committed: false,
            repairs: false,
            verifies: false,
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

    /// Asks for [`Step::Repair`] after an invalid or overlong request.
    #[must_use]
    pub fn with_repair(mut self) -> Self {
        self.repairs = true;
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
        self.rests_until.filter(|_| matches!(self.phase, Phase::Choosing { .. }))
    }

    /// The plan that it follows.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub(crate) fn started(&self) -> Instant {
        self.started
    }

    fn is_attempting(&self) -> bool {
        matches!(self.phase, Phase::Running { .. })
    }

    /// How many attempts have been started.
    pub fn attempt_count(&self) -> u32 {
        self.history.latest.map_or(0, |latest| latest.number)
    }

    /// The failure of the latest attempt that failed.
    pub fn last_failure(&self) -> Option<&Failure> {
        self.history.failed.last().map(|failed| &failed.failure)
    }

    /// What to do next. `waker` is woken if a wait should end early; polling sooner does no harm.
    ///
    /// # Panics
    ///
    /// If the end of the last attempt has not been reported.
    pub fn poll(&mut self, now: Instant, waker: &Waker) -> Step {
        match self.phase {
            Phase::Finished(outcome, _) => Step::Finish(outcome),
            Phase::Repairing => Step::Repair,
            Phase::Verifying => Step::Verify,
            Phase::Running { .. } => {
                panic!("`{}` was polled before the end of its attempt was reported", self.plan.name)
            }
            Phase::Admitted { target, ref mut permit, wait } => {
                let permit = mem::take(permit);
                self.now = now;
                self.start(target, permit, wait)
            }
            Phase::Choosing { since, announce } => {
                self.now = now;
                self.advance(since.unwrap_or(now), announce, waker)
            }
        }
    }

    fn advance(&mut self, since: Instant, announce: bool, waker: &Waker) -> Step {
        match self.choose(since, waker) {
            Choice::Go(target, permit) => {
                self.leave_queues();
                let wait = self.end_wait(since);
                if !announce {
                    return self.start(target, permit, wait);
                }
                self.phase = Phase::Admitted { target, permit, wait };
                self.announce(target, Duration::ZERO)
            }
            Choice::Wait(waiting) => {
                self.rests_until = waiting.rests_until;
                self.phase = Phase::Choosing { since: Some(since), announce: false };
                if announce {
                    self.announce(waiting.target, waiting.expected.saturating_duration_since(self.now))
                } else {
                    Step::Wait { until: waiting.ask_at }
                }
            }
            Choice::GiveUp(why) => {
                self.end_wait(since);
                self.give_up(why);
                self.poll(self.now, waker)
            }
        }
    }

    fn end_wait(&mut self, since: Instant) -> Duration {
        if since == self.now {
            return Duration::ZERO;
        }
        let wait = self.now.saturating_duration_since(since);
        self.history.waited += wait;
        self.wait_left = self.wait_left.map(|left| left.saturating_sub(wait));
        wait
    }

    fn announce(&self, next: usize, wait: Duration) -> Step {
        let failed = self.history.failed.last().expect("only a failure is followed by a retry");
        let retry = Retry {
            operation: self.plan.name.clone(),
            attempt: failed.attempt.number,
            target: self.plan.targets[failed.attempt.target].name.clone(),
            failure: failed.failure.clone(),
            next_target: self.plan.targets[next].name.clone(),
            wait,
        };
        tracing::info!(operation = &*retry.operation, kind = retry.failure.kind.as_str(), "{retry}");
        Step::Retrying(retry)
    }

    fn renew_limits(&mut self, now: Instant) {
        let limits = self.plan.policy.values();
        self.deadline = limits.deadline.map(|deadline| after(now, deadline));
        self.wait_left = limits.max_wait;
    }

    fn take_seats(&mut self) {
        if self.standings.is_empty() {
            self.standings.resize_with(self.plan.targets.len(), Standing::default);
            self.standings[0].seat = mem::take(&mut self.first_seat);
        }
    }

    fn leave_queues(&mut self) {
        for (target, standing) in self.plan.targets.iter().zip(&mut self.standings) {
            target.leave(&mut standing.seat);
        }
    }

    /// Ends the call, and gives back whatever it holds at any gate.
    fn finish(&mut self, outcome: Outcome, why: Option<GaveUp>) {
        self.leave_queues();
        let held = match mem::replace(&mut self.phase, Phase::Finished(outcome, why)) {
            Phase::Admitted { target, permit, .. } => Some((target, permit)),
            Phase::Running { permit } => self.history.latest.map(|attempt| (attempt.target, permit)),
            _ => None,
        };
        if let Some((target, mut permit)) = held
            && let Some(gate) = &self.plan.targets[target].gate
        {
            gate.on_cancel(&mut permit);
        }
    }
}

impl Drop for Recovery {
    fn drop(&mut self) {
        if !matches!(self.phase, Phase::Finished(..)) {
            self.finish(Outcome::Cancelled, None);
        }
    }
}
