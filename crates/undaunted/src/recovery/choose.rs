//! Which target to try now, or how long to wait for one.
//!
//! Targets are asked in order. The call lingers on the furthest one that it has reached while that
//! one is up and its wait is short enough, and otherwise moves on. When none is left to move on to,
//! it waits at all their gates and takes whichever comes back first.

use std::task::Waker;
use std::time::Instant;

use super::call::{Recovery, Waiting};
use super::report::GaveUp;
use crate::gate::{Answer, Health, Permit};
use crate::time::{after, earlier};

pub(super) enum Choice {
    Go(usize, Permit),
    Wait(Waiting),
    GiveUp(GaveUp),
}

impl Recovery {
    /// `since` is when this wait began.
    pub(super) fn choose(&mut self, since: Instant, waker: &Waker) -> Choice {
        if self.ends().is_some_and(|end| end <= self.now) {
            let over = self.only.and_then(|index| self.targets[index].ended);
            return Choice::GiveUp(over.unwrap_or(self.why_it_ends()));
        }
        let choice = self.round(since, waker, false).or_else(|| self.round(since, waker, true));
        choice.unwrap_or_else(|| {
            let ended = self.leading_target().and_then(|index| self.targets[index].ended).or(self.targets[0].ended);
            Choice::GiveUp(ended.unwrap_or(GaveUp::NotRetryable))
        })
    }

    /// Asks each target once. `None` if there is nothing to wait for.
    fn round(&mut self, since: Instant, waker: &Waker, last_resort: bool) -> Option<Choice> {
        let (now, limits) = (self.now, self.plan.policy.values());
        let (call_ends, why_call_ends) = (self.ends(), self.why_it_ends());
        let out_of_time = earlier(self.wait_left.map(|left| after(since, left)), call_ends);
        let switch_at = earlier(limits.switch_after.map(|span| after(since, span)), out_of_time);
        let request = self.plan.admit_request(now, self.cost, Some(waker), last_resort);
        let mut waiting: Option<Waiting> = None;
        let mut lingering = false;
        let mut hopeless = Vec::new();

        for (index, (target, state)) in self.plan.targets.iter().zip(&mut self.targets).enumerate() {
            if lingering || state.ended.is_some() || self.only.is_some_and(|only| only != index) {
                target.leave(&mut state.waiter);
                continue;
            }
            if let Some(end) = out_of_time.filter(|end| Some(*end) != call_ends) {
                state.fit_backoff(end);
            }
            let estimate = match target.ask(&mut state.waiter, &request) {
                Answer::Enter(permit) => return Some(Choice::Go(index, permit)),
                Answer::Wait(estimate) => estimate,
                Answer::Open { until } => {
                    (state.ended, state.come_back) = (Some(GaveUp::GateOpen), Some(until));
                    continue;
                }
                Answer::QueueFull => {
                    state.ended = Some(GaveUp::QueueFull);
                    continue;
                }
            };
            if estimate.health == Health::Hopeless && !last_resort {
                hopeless.push(index);
                continue;
            }
            if out_of_time.is_some_and(|end| estimate.earliest > end || now >= end) {
                target.leave(&mut state.waiter);
                state.ended = Some(if out_of_time == call_ends { why_call_ends } else { GaveUp::MaxWait });
                state.come_back = Some(estimate.expected);
                continue;
            }
            lingering = index >= self.furthest
                && estimate.health == Health::Up
                && !state.has_had_its_turn(&self.plan)
                && switch_at.is_none_or(|end| estimate.expected <= end && now < end);
            let ask_at = earlier(estimate.ask_at, if lingering { switch_at } else { out_of_time });
            let this = Waiting { ask_at, rests_until: estimate.ask_at, target: index, expected: estimate.expected };
            waiting = Some(waiting.map_or(this, |other| Waiting {
                ask_at: earlier(other.ask_at, ask_at),
                rests_until: earlier(other.rests_until, estimate.ask_at),
                ..if other.expected <= this.expected { other } else { this }
            }));
        }
        let waiting = waiting?;
        // Only now, when there will be no second round to join them again: leaving a line wakes the
        // next in it, and two callers at two gates would keep each other awake.
        for index in hopeless {
            self.plan.targets[index].leave(&mut self.targets[index].waiter);
        }
        Some(Choice::Wait(waiting))
    }
}
