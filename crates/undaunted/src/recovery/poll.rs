//! The next step of a call.

use std::mem;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::call::{Phase, Recovery};
use super::choose::Choice;
use super::report::GaveUp;
use super::step::{Retry, Step};
use crate::time::earlier;

/// With a suspect answer in hand, a call waits no longer than this to ask for a better one.
const WORTH_WAITING: Duration = Duration::from_secs(10);

impl Recovery {
    /// What to do next. `waker` is woken if a wait should end early; polling sooner does no harm.
    ///
    /// A driver that polls while an attempt runs leaves the timers to the machine: it is told when to
    /// [abandon](Step::Abandon) the attempt, and may be told to start a second beside it.
    pub fn poll(&mut self, now: Instant, waker: &Waker) -> Step {
        if matches!(self.phase, Phase::Running) {
            self.now = now;
            self.expire_attempts();
            self.make_room_for_hedge();
        }
        if let Some((number, reason)) = self.abandoned.pop_front() {
            return Step::Abandon { number, reason };
        }
        match self.phase {
            Phase::Finished(outcome, _) => Step::Finish(outcome),
            Phase::Repairing => Step::Repair,
            Phase::Verifying => Step::Verify,
            Phase::Running => self.start_hedge().unwrap_or_else(|| Step::Wait { until: self.next_timer() }),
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

    /// While attempts run: when to poll again if nothing happens to them.
    pub fn next_timer(&self) -> Option<Instant> {
        let own = self.running.iter().map(|running| running.expires(&self.plan));
        own.fold(earlier(self.ends(), self.hedge_at), earlier)
    }

    fn advance(&mut self, since: Instant, announce: bool, waker: &Waker) -> Step {
        let choice = match self.choose(since, waker) {
            Choice::Wait(waiting) if self.history.suspect.is_some() && waiting.expected > since + WORTH_WAITING => {
                Choice::GiveUp(GaveUp::MaxWait)
            }
            choice => choice,
        };
        match choice {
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
                self.waiting = Some(waiting);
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
        self.waiting = None;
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
        let (operation, kind) = (&*retry.operation, retry.failure.kind.as_str());
        if retry.failure.guessed && next != failed.attempt.target {
            tracing::warn!(operation, kind, "{retry}, because no rule recognises that error");
        } else {
            tracing::info!(operation, kind, "{retry}");
        }
        Step::Retrying(retry)
    }
}
