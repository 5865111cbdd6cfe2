//! An attempt from its start to a good end, and the race between two. What follows a bad end is in `judge`.

use std::time::{Duration, Instant};

use super::call::{Phase, Recovery};
use super::history::{Failed, Started};
use super::report::Outcome;
use super::running::Running;
use super::signal::Signal;
use super::step::{Abandoned, Attempt, Step};
use crate::failure::{Circumstance, Failure, Kind};
use crate::gate::Permit;
use crate::usage::Usage;

impl Recovery {
    pub(super) fn start(&mut self, target: usize, permit: Permit, wait: Duration) -> Step {
        let (now, is_hedge) = (self.now, !self.running.is_empty());
        self.history.count = self.history.count.saturating_add(1);
        let attempt =
            Started { number: self.history.count, target, wait, at: now, is_hedge, has_content: false, usage: None };
        self.running.push(Running::new(attempt, permit, self.read_timeout));
        self.targets[target].on_send(is_hedge);
        self.furthest = self.furthest.max(target);
        self.phase = Phase::Running;
        self.plan_hedge();
        let left = self.deadline.map(|deadline| deadline.saturating_duration_since(now));
        Step::Attempt(Attempt { is_hedge, ..Attempt::new(&self.plan, target, attempt.number, now, left) })
    }

    /// Something happened to the attempt with this number. Nothing follows if it is no longer running.
    pub fn handle_signal(&mut self, now: Instant, number: u32, signal: Signal) {
        let Some(mut index) = self.index_of(number) else { return };
        self.now = self.now.max(now);
        if matches!(signal, Signal::Content | Signal::Committed | Signal::Answered(_) | Signal::WriteInside(true)) {
            self.win_race(index);
            index = 0;
        }
        if matches!(signal, Signal::Renewed | Signal::Resumed) {
            self.renew_patience(now);
        }
        let running = &mut self.running[index];
        let target = &self.plan.targets[running.attempt.target];
        match (&signal, &target.gate) {
            (Signal::Content, Some(gate)) if !running.attempt.has_content => gate.on_content(&mut running.permit, now),
            (Signal::Progress, Some(gate)) if !running.attempt.has_content => gate.on_progress(now),
            (Signal::Limits(limits), Some(gate)) => gate.on_limits(&mut running.permit, limits, now),
            (Signal::Usage(usage), _) => {
                running.attempt.usage = Some(*usage);
                let earlier = running.permit.used.replace(*usage).unwrap_or_default();
                self.history.add_usage(usage.beyond(earlier), target.prices);
            }
            (Signal::Changed(change), _) => self.history.push_change(number, change.clone()),
            (Signal::Committed, _) => self.committed = true,
            _ => {}
        }
        running.note(now, signal);
        if running.is_under_way {
            self.hedge_at = None;
        }
    }

    /// The attempt with this number ended, with a failure or with its answer.
    pub fn handle_end(&mut self, now: Instant, number: u32, failure: Option<Failure>) {
        let Some(index) = self.index_of(number) else { return };
        self.now = now;
        match failure {
            Some(failure) if failure.is(Circumstance::Suspect) && self.may_ask_again(index) => {
                self.ask_again(index, failure);
            }
            Some(failure) if !failure.is_remark() => {
                let ended = self.running.remove(index);
                self.judge(ended, failure);
            }
            remark => self.succeed(index, remark),
        }
    }

    /// The running attempt succeeded.
    pub fn handle_success(&mut self, now: Instant) {
        self.handle_end(now, self.sole_attempt(), None);
    }

    /// The running attempt failed.
    pub fn handle_failure(&mut self, now: Instant, failure: Failure) {
        self.handle_end(now, self.sole_attempt(), Some(failure));
    }

    /// The running attempt has streamed its first content, which shows the gate that the target is up.
    pub fn handle_content(&mut self) {
        // It comes with no time, so the gate must not learn from it how long a stream takes to begin.
        self.running.iter_mut().for_each(|running| running.permit.watch = None);
        self.handle_signal(self.now, self.sole_attempt(), Signal::Content);
    }

    /// Part of the running attempt's answer has reached the caller, so it will be the last.
    pub fn commit(&mut self) {
        self.handle_signal(self.now, self.sole_attempt(), Signal::Committed);
        self.committed = true;
    }

    /// Adds tokens that the latest attempt used, whether or not it failed.
    pub fn handle_usage(&mut self, usage: Usage) {
        if let Some(running) = self.running.last() {
            let (number, total) = (running.attempt.number, running.permit.used.unwrap_or_default() + usage);
            self.handle_signal(self.now, number, Signal::Usage(total));
        } else {
            let target = self.history.winner.map(|winner| winner.target).or(self.last_failed_target());
            self.history.add_usage(usage, target.and_then(|target| self.plan.targets[target].prices));
        }
    }

    /// What a driver that runs one attempt at a time means by "the running attempt". No attempt has the number 0.
    pub(crate) fn sole_attempt(&self) -> u32 {
        self.running.last().map_or(0, |running| running.attempt.number)
    }

    fn index_of(&self, number: u32) -> Option<usize> {
        self.running.iter().position(|running| running.attempt.number == number)
    }

    pub(super) fn succeed(&mut self, index: usize, remark: Option<Failure>) {
        let attempt = self.take_answered(index);
        self.history.winner = Some(attempt);
        self.history.failed.extend(remark.map(|failure| Failed::new(attempt, self.now, failure)));
        self.phase = Phase::Finished(Outcome::Success, None);
    }

    /// Ends an attempt that its target has served, whatever the answer is worth.
    pub(super) fn take_answered(&mut self, index: usize) -> Started {
        self.win_race(index);
        let Running { attempt, mut permit, .. } = self.running.remove(0);
        if let Some(gate) = &self.plan.targets[attempt.target].gate {
            gate.on_success(&mut permit, Some(self.now));
        }
        attempt
    }

    /// Abandons the other attempt, if there is one.
    fn win_race(&mut self, index: usize) {
        if self.running.len() < 2 {
            return;
        }
        let winner = self.running[index].attempt;
        if let Some(gate) = self.plan.targets[winner.target].gate.as_ref().filter(|_| index == 1) {
            gate.on_hedge_won(&self.running[index].permit);
        }
        let is_outrun = index == 1 && winner.target != self.running[0].attempt.target;
        self.drop_loser(1 - index, is_outrun);
    }

    /// `is_outrun` if another target, asked later, has answered first. That counts as a timeout, or a target
    /// that hangs would never be blamed for it.
    pub(super) fn drop_loser(&mut self, index: usize, is_outrun: bool) {
        let Running { attempt, mut permit, .. } = self.running.remove(index);
        let target = &self.plan.targets[attempt.target];
        match target.gate.as_ref().filter(|gate| is_outrun && gate.is_unusually_slow(&permit, self.now)) {
            Some(gate) => {
                let (waiter, limits) = (&mut self.targets[attempt.target].waiter, self.plan.policy.values());
                gate.on_failure(&mut permit, waiter, &Kind::Timeout.into(), self.now, limits);
            }
            None => target.on_cancel(&mut permit),
        }
        self.history.push_cancelled(attempt, self.now);
        self.abandoned.push_back((attempt.number, Abandoned::Lost));
    }
}
