//! What follows from a failure: repair it, retry it, leave its target, or end the call.

use std::hash::{BuildHasher, RandomState};
use std::time::Instant;

use fastrand::Rng;

use super::call::{Phase, Recovery};
use super::effect::{Consequence, Effect};
use super::history::Failed;
use super::report::{GaveUp, Outcome};
use super::running::Running;
use crate::failure::{Action, Circumstance, Delivery, Failure, Kind};
use crate::gate::Gate;

impl Recovery {
    pub(super) fn judge(&mut self, ended: Running, mut failure: Failure) {
        let Running { attempt, mut permit, .. } = ended;
        let (now, index) = (self.now, attempt.target);
        let consequence = self.plan.effect.consequence(&failure);
        if consequence == Consequence::Doubt {
            failure.delivery = Delivery::Unknown;
            self.in_doubt = true;
        }
        let is_passed_over = failure.is(Circumstance::PassedOver);
        if !is_passed_over {
            failure.action = self.plan.policy.action(&failure);
        }

        let (state, gate) = (&mut self.targets[index], self.plan.targets[index].gate.as_ref());
        state.on_failure(&self.plan, attempt, &failure, now);
        match gate {
            Some(gate) if is_passed_over => gate.on_cancel(&mut permit),
            Some(gate) => gate.on_failure(&mut permit, &mut state.waiter, &failure, now, self.plan.policy.values()),
            None => {}
        }
        let mendable =
            matches!(failure.kind, Kind::InvalidRequest | Kind::ContextTooLong) || failure.action == Action::Compact;
        let repair = self.repairs && mendable && !self.in_doubt && state.spent(&self.plan, index).is_none();
        let may_continue = self.continuations > 0
            && self.plan.is_repeatable()
            && matches!(failure.action, Action::Retry | Action::Switch)
            && !failure.is(Circumstance::Deadline);
        self.history.push(Failed::new(attempt, now, failure));

        if !self.running.is_empty() && !self.in_doubt {
            // The other attempt is as good as a retry, and has a head start.
            self.set_back(index);
            if self.history.failed.last().is_some_and(|failed| !self.falls_back(failed)) {
                self.only = Some(self.running[0].attempt.target);
            }
            if !self.running[0].is_under_way {
                self.plan_hedge();
            }
        } else if self.history.suspect.is_some() && !self.committed {
            self.stop_at(index, GaveUp::NotRetryable);
        } else if self.committed && may_continue {
            self.phase = Phase::Repairing;
        } else if self.committed {
            self.stop_at(index, GaveUp::Committed);
        } else if consequence == Consequence::Answer {
            self.stop_at(index, GaveUp::NotRetryable);
        } else if consequence == Consequence::Doubt && self.verifies {
            self.phase = Phase::Verifying;
        } else if self.in_doubt && !self.plan.deduplicated {
            self.stop_at(index, GaveUp::WriteInDoubt);
        } else if repair {
            self.phase = Phase::Repairing;
        } else {
            self.follow_action();
        }
    }

    /// Whether a suspect answer from the running attempt at `index` is to be asked for once more.
    pub(super) fn may_ask_again(&self, index: usize) -> bool {
        let target = self.running[index].attempt.target;
        self.history.suspect.is_none()
            && self.plan.is_repeatable()
            && !self.committed
            && self.targets[target].may_send(&self.plan)
    }

    pub(super) fn ask_again(&mut self, index: usize, remark: Failure) {
        let attempt = self.take_answered(index);
        self.history.suspect = Some(attempt);
        self.history.push(Failed::new(attempt, self.now, remark));
        self.phase = Phase::Choosing { since: Some(self.now), announce: true };
    }

    /// Answers [`Step::Repair`](super::Step::Repair): whether the request was changed.
    pub fn handle_repair(&mut self, changed: bool) {
        match self.phase {
            Phase::Repairing if self.committed && changed => {
                (self.committed, self.continuations, self.history.suspect) = (false, self.continuations - 1, None);
                self.follow_action();
            }
            Phase::Repairing if self.committed => {
                self.stop_at(self.last_failed_target().unwrap_or(0), GaveUp::Committed)
            }
            Phase::Repairing if changed => {
                // The other of two attempts may have been refused for what has now been mended.
                self.last_failed_target().into_iter().for_each(|target| self.targets[target].ended = None);
                self.phase = Phase::Choosing { since: None, announce: true };
            }
            Phase::Repairing => self.follow_action(),
            _ => {}
        }
    }

    /// A check did not find that the write happened. `is_cleared` if it showed that it did not.
    pub(super) fn handle_doubt(&mut self, is_cleared: bool) {
        self.in_doubt &= !is_cleared;
        if let (Phase::Verifying, Some(target)) = (&self.phase, self.last_failed_target()) {
            if self.in_doubt && !self.plan.deduplicated {
                self.stop_at(target, GaveUp::WriteInDoubt);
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
        let Some(index) = self.last_failed_target() else { return };
        self.set_back(index);
        let Some(failed) = self.history.failed.last() else { return };
        self.only = (self.in_doubt || !self.falls_back(failed)).then_some(index);
        self.phase = Phase::Choosing { since: Some(failed.ended), announce: true };
    }

    /// Starts the backoff at the target of the latest failure, or marks that target as not to be tried again.
    fn set_back(&mut self, index: usize) {
        let Some(Failed { ended, failure, .. }) = self.history.failed.last() else { return };
        let state = &mut self.targets[index];
        state.ended = match failure.action {
            Action::Retry => state.spent(&self.plan, index),
            _ => Some(GaveUp::NotRetryable),
        };
        if state.ended.is_none() {
            // The start time is in the seed so that processes forked from one parent differ.
            let rng = self.rng.get_or_insert_with(|| Rng::with_seed(RandomState::new().hash_one(self.started)));
            state.back_off(&self.plan, failure, *ended, rng);
        }
    }

    fn falls_back(&self, Failed { attempt, failure, .. }: &Failed) -> bool {
        // A fallback that turns the request away says more about its own set-up than about the call.
        let misconfigured = attempt.target > 0
            && failure.action == Action::Stop
            && match failure.kind {
                Kind::Auth | Kind::Permission | Kind::NotFound | Kind::InvalidRequest => true,
                _ => failure.kind == Kind::Network && failure.delivery == Delivery::NotSent,
            };
        // A key that has never worked needs a person. One that worked a moment ago may be the provider's mishap.
        let revoked = || {
            failure.kind == Kind::Auth
                && self.plan.effect == Effect::Safe
                && self.plan.policy.leaves_to_preset(failure.kind)
                && self.plan.targets[attempt.target].gate.as_ref().is_some_and(Gate::has_succeeded)
        };
        // A refusal that nobody understands is no reason to make a write somewhere else.
        let stays = failure.is(Circumstance::BadSample)
            || (failure.guessed && failure.action == Action::Switch && self.plan.effect != Effect::Safe);
        failure.is(Circumstance::PassedOver)
            || misconfigured
            || (self.plan.policy.falls_back(failure) && !stays)
            || revoked()
    }

    fn stop_at(&mut self, target: usize, why: GaveUp) {
        self.only = Some(target);
        self.give_up(why);
    }

    pub(super) fn give_up(&mut self, why: GaveUp) {
        while !self.running.is_empty() {
            self.drop_loser(0, false);
        }
        if let Some(suspect) = self.history.suspect.filter(|_| !self.committed && !self.in_doubt) {
            self.history.winner = Some(suspect);
            return self.finish(Outcome::Success, None);
        }
        self.finish(if self.in_doubt { Outcome::Unknown } else { Outcome::Failure }, Some(why));
        let report = self.report();
        let (write, key) = report.write.as_ref().map(|write| (&*write.id, &*write.key)).unzip();
        if self.was_declined() {
            tracing::info!(operation = self.plan.name(), write, key, "{}", report.summary());
        } else {
            tracing::warn!(operation = self.plan.name(), write, key, "{}", report.summary());
        }
    }

    /// Whether a write did nothing but ask for an approval or for other arguments, as a healthy agent's do.
    fn was_declined(&self) -> bool {
        let declines = |failure: &Failure| failure.kind == Kind::InvalidRequest && failure.is(Circumstance::NotApplied);
        !self.in_doubt && matches!(&self.history.failed[..], [only] if declines(&only.failure))
    }

    /// Starts a failed call afresh, with all its limits renewed, because somebody has said to.
    /// For a write whose outcome is unknown, they thereby state that it did not happen.
    pub fn try_again(&mut self, now: Instant) {
        if matches!(self.phase, Phase::Finished(Outcome::Failure | Outcome::Unknown, _)) && !self.committed {
            (self.only, self.in_doubt, self.furthest) = (None, false, 0);
            self.renew_limits(now);
            self.phase = Phase::Choosing { since: Some(now), announce: false };
        }
    }
}
