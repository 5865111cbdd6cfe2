//! What follows from a failure: repair it, retry it, leave its target, or end the call.

use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use fastrand::Rng;

use super::effect::Trace;
use super::history::Failed;
use super::{Effect, GaveUp, Outcome, Phase, Recovery};
use crate::failure::{Action, Circumstance, Delivery, Failure, Kind};

impl Recovery {
    /// The running attempt failed.
    pub fn handle_failure(&mut self, now: Instant, mut failure: Failure) {
        if failure.is(Circumstance::Answered) {
            self.handle_success(now);
            self.history.failed.extend(self.history.latest.map(|attempt| Failed { attempt, ended: now, failure }));
            return;
        }
        let Some((attempt, mut permit)) = self.end_attempt(now) else { return };
        let index = attempt.target;
        let trace = self.plan.effect.trace(&failure);
        if trace == Trace::Doubt {
            failure.delivery = Delivery::Unknown;
            self.in_doubt = true;
        }
        failure.action = self.plan.policy.action(&failure);

        self.take_seats();
        let standing = &mut self.standings[index];
        standing.count(&failure, now.saturating_duration_since(attempt.at), now);
        if let Some(gate) = &self.plan.targets[index].gate {
            gate.on_failure(&mut permit, &mut standing.seat, &failure, now, self.plan.policy.values());
        }
        let mendable =
            matches!(failure.kind, Kind::InvalidRequest | Kind::ContextTooLong) || failure.action == Action::Compact;
        let repair = self.repairs && mendable && !self.in_doubt && standing.spent(&self.plan, index).is_none();
        self.history.push(Failed { attempt, ended: now, failure });

        if self.committed {
            self.stop_at(index, GaveUp::Committed);
        } else if trace == Trace::Answer {
            self.stop_at(index, GaveUp::NotRetryable);
        } else if trace == Trace::Doubt && self.verifies {
            self.phase = Phase::Verifying;
        } else if self.in_doubt && !self.plan.deduplicated {
            self.stop_at(index, GaveUp::WriteInDoubt);
        } else if repair {
            self.phase = Phase::Repairing;
        } else {
            self.follow_action();
        }
    }

    /// The running attempt outlived its [`timeout`](super::Attempt::timeout).
    pub fn handle_timeout(&mut self, now: Instant) {
        let failure = Failure::new(Kind::Timeout);
        let failure = if self.deadline.is_some_and(|deadline| deadline <= now) {
            failure.with_circumstance(Circumstance::Deadline).with_reason("the call's deadline passed")
        } else {
            failure.with_reason("no answer in time")
        };
        self.handle_failure(now, failure);
    }

    /// Answers [`Step::Repair`](super::Step::Repair): whether the request was changed.
    pub fn handle_repair(&mut self, changed: bool) {
        match self.phase {
            Phase::Repairing if changed => self.phase = Phase::Choosing { since: None, announce: true },
            Phase::Repairing => self.follow_action(),
            _ => {}
        }
    }

    /// A check did not find that the write happened. `is_cleared` if it showed that it did not.
    pub(super) fn handle_doubt(&mut self, is_cleared: bool) {
        self.in_doubt &= !is_cleared;
        if let (Phase::Verifying, Some(attempt)) = (&self.phase, self.history.latest) {
            if self.in_doubt && !self.plan.deduplicated {
                self.stop_at(attempt.target, GaveUp::WriteInDoubt);
            } else {
                self.follow_action();
            }
        }
    }

    /// Ends the call with an answer that no attempt of its own brought.
    pub(super) fn replay(&mut self, now: Instant, is_error: bool) {
        (self.now, self.in_doubt, self.history.replayed) = (now, false, true);
        if is_error {
            self.finish(Outcome::Failure, Some(GaveUp::NotRetryable));
        } else {
            self.finish(Outcome::Success, None);
        }
    }

    fn follow_action(&mut self) {
        let Some(Failed { attempt, ended, failure }) = self.history.failed.last() else { return };
        let index = attempt.target;
        let standing = &mut self.standings[index];
        standing.ended = match failure.action {
            Action::Retry => standing.spent(&self.plan, index),
            _ => Some(GaveUp::NotRetryable),
        };
        if standing.ended.is_none() {
            // The start time is in the seed so that processes forked from one parent differ.
            let rng = self.rng.get_or_insert_with(|| Rng::with_seed(RandomState::new().hash_one(self.started)));
            standing.back_off(&self.plan, failure, *ended, rng);
        }
        // A fallback that turns the request away says more about its own set-up than about the call.
        let misconfigured = index > 0
            && failure.action == Action::Stop
            && match failure.kind {
                Kind::Auth | Kind::Permission | Kind::NotFound | Kind::InvalidRequest => true,
                _ => failure.kind == Kind::Network && failure.delivery == Delivery::NotSent,
            };
        let falls_back =
            misconfigured || (self.plan.policy.falls_back(failure) && !failure.is(Circumstance::BadSample));
        self.only = (self.in_doubt || !falls_back).then_some(index);
        self.phase = Phase::Choosing { since: Some(*ended), announce: true };
    }

    fn stop_at(&mut self, target: usize, why: GaveUp) {
        self.only = Some(target);
        self.give_up(why);
    }

    pub(super) fn give_up(&mut self, why: GaveUp) {
        self.finish(if self.in_doubt { Outcome::Unknown } else { Outcome::Failure }, Some(why));
        tracing::warn!(operation = self.plan.name(), "{}", self.report().summary());
    }

    /// Ends the call because its caller has left. Dropping it does the same, without a report.
    pub fn cancel(&mut self, now: Instant) {
        match self.phase {
            Phase::Finished(..) => return,
            Phase::Running { .. } => self.in_doubt |= self.plan.effect != Effect::Safe,
            Phase::Choosing { since: Some(since), .. } => self.history.waited += now.saturating_duration_since(since),
            _ => {}
        }
        self.now = now;
        self.finish(if self.in_doubt { Outcome::Unknown } else { Outcome::Cancelled }, None);
    }

    /// Starts a failed call afresh, with all its limits renewed, because somebody has said to.
    /// For a write whose outcome is unknown, that is their word that it did not happen.
    pub fn try_again(&mut self, now: Instant) {
        if matches!(self.phase, Phase::Finished(Outcome::Failure | Outcome::Unknown, _)) && !self.committed {
            self.standings.clear();
            (self.only, self.in_doubt, self.furthest) = (None, false, 0);
            self.renew_limits(now);
            self.phase = Phase::Choosing { since: Some(now), announce: false };
        }
    }
}
