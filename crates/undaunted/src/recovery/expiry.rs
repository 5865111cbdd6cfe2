//! What follows when an attempt's time is up or its caller leaves, and whose fault that is.

use std::time::Instant;

use super::call::{Phase, Recovery};
use super::effect::Effect;
use super::report::{GaveUp, Outcome};
use super::running::Running;
use super::step::Abandoned;
use crate::failure::{Action, Circumstance, Failure, Kind};
use crate::gate::Gate;
use crate::time::earlier;

impl Recovery {
    pub(super) fn expire_attempts(&mut self) {
        let (now, ends) = (self.now, self.ends());
        // The newer attempt goes first, so that the older one's failure decides what follows.
        for index in (0..self.running.len()).rev() {
            let Some(running) = self.running.get_mut(index) else { break };
            if earlier(running.expires(&self.plan), ends).is_none_or(|expires| now < expires) {
                continue;
            }
            // An answer that is still on its way to a slow reader has not been delivered.
            let answer = running.answer.take().filter(|_| !running.waits_for_caller());
            let reason = if answer.is_some() { Abandoned::Answered } else { Abandoned::TimedOut };
            self.abandoned.push_back((running.attempt.number, reason));
            match answer {
                Some(remark) => self.succeed(index, remark),
                None => self.time_out(index),
            }
        }
    }

    /// The running attempt outlived its [`timeout`](super::Attempt::timeout), by the driver's own timer.
    pub fn handle_timeout(&mut self, now: Instant) {
        if let Some(index) = self.running.len().checked_sub(1) {
            self.now = now;
            self.time_out(index);
        }
    }

    fn time_out(&mut self, index: usize) {
        let limit = self.ends().filter(|end| *end <= self.now).map(|_| self.why_it_ends());
        let ended = self.running.remove(index);
        let is_unread = ended.read_expires().is_some_and(|at| at <= self.now);
        let failure = self.timeout_of(&ended, limit.or(is_unread.then_some(GaveUp::CallerTimeout)));
        let state = &mut self.targets[ended.attempt.target];
        state.silences = state.silences.saturating_add(is_unread.into());
        state.is_too_slow = state.silences > self.timeout_retries;
        self.keep_place(&ended);
        self.judge(ended, failure);
    }

    /// `limit` is the caller's own limit that has passed, if one has.
    fn timeout_of(&self, ended: &Running, limit: Option<GaveUp>) -> Failure {
        let failure = Failure::new(Kind::Timeout);
        let gate = self.plan.targets[ended.attempt.target].gate.as_ref();
        let is_only_hurried = gate.is_some_and(|gate| !gate.is_unusually_slow(&ended.permit, self.now));
        match limit {
            _ if !ended.is_sent() => failure.not_applied().with_reason("the target was not ready, so nothing was sent"),
            _ if ended.has_write_inside && self.plan.effect == Effect::Safe => failure
                .with_action(Action::Stop)
                .with_circumstance(Circumstance::InDoubt)
                .with_reason("a write inside it may have happened"),
            Some(GaveUp::Deadline) => {
                failure.with_circumstance(Circumstance::Deadline).with_reason("the call's deadline passed")
            }
            Some(_) if is_only_hurried || ended.attempt.has_content => {
                failure.with_circumstance(Circumstance::Deadline).with_reason("the caller's own timeout passed")
            }
            _ if ended.waits_for_caller() => {
                failure.with_circumstance(Circumstance::Deadline).with_reason("the caller stopped reading")
            }
            _ => failure.with_reason("no answer in time"),
        }
    }

    /// A write that goes on without its caller is still open at the target, so it still counts for `max_in_flight`.
    fn keep_place(&mut self, ended: &Running) {
        if self.outlives && ended.is_sent() {
            self.has_straggler = true;
            self.left_running = self.plan.targets[ended.attempt.target].gate.as_ref().map(Gate::occupy);
        }
    }

    /// Ends the call because its caller has left. Dropping it does the same, without a report.
    pub fn cancel(&mut self, now: Instant) {
        match self.phase {
            Phase::Finished(..) => return,
            Phase::Choosing { since: Some(since), .. } => self.history.waited += now.saturating_duration_since(since),
            _ => {}
        }
        if let Some(running) = self.running.pop() {
            self.in_doubt |= self.plan.effect != Effect::Safe && running.is_sent();
            self.keep_place(&running);
            self.running.push(running);
        }
        self.now = now;
        self.finish(if self.in_doubt { Outcome::Unknown } else { Outcome::Cancelled }, None);
    }
}
