//! Which target to try now, or how long to wait for one.
//!
//! Targets are asked in order. The call lingers on the furthest one that it has reached while that
//! one is up and its wait is short enough, and otherwise moves on. When none is left to move on to,
//! it waits at all their gates and takes whichever comes back first.

use std::task::Waker;
use std::time::Instant;

use super::{GaveUp, Recovery};
use crate::gate::{Answer, Ask, Health, Hold, Permit, Seat};
use crate::time::{after, earlier};

pub(super) enum Choice {
    Go(usize, Permit),
    Wait(Waiting),
    GiveUp(GaveUp),
}

#[derive(Clone, Copy)]
pub(super) struct Waiting {
    pub(super) ask_at: Option<Instant>,
    /// As `ask_at`, but for the call's own limits.
    pub(super) rests_until: Option<Instant>,
    /// The target likely to be next, and when.
    pub(super) target: usize,
    pub(super) expected: Instant,
}

impl Recovery {
    /// `since` is when this wait began.
    pub(super) fn choose(&mut self, since: Instant, waker: &Waker) -> Choice {
        if self.deadline.is_some_and(|deadline| deadline <= self.now) {
            let over = self.only.and_then(|index| self.standings[index].ended);
            return Choice::GiveUp(over.unwrap_or(GaveUp::Deadline));
        }
        if self.standings.is_empty() {
            // Nearly every call ends here, having allocated nothing.
            let ask = Ask { now: self.now, limits: self.plan.policy.values(), waker: None, last_resort: false };
            if let Answer::Enter(permit) = ask_gate(&self.plan.targets[0], &mut self.first_seat, &ask) {
                return Choice::Go(0, permit);
            }
            self.take_seats();
        }
        let choice = self.round(since, waker, false).or_else(|| self.round(since, waker, true));
        choice.unwrap_or_else(|| {
            let ended = self.leading_target().and_then(|index| self.standings[index].ended).or(self.standings[0].ended);
            Choice::GiveUp(ended.unwrap_or(GaveUp::NotRetryable))
        })
    }

    /// Asks each target once. `None` if there is nothing to wait for.
    fn round(&mut self, since: Instant, waker: &Waker, last_resort: bool) -> Option<Choice> {
        let (now, limits) = (self.now, self.plan.policy.values());
        let out_of_time = earlier(self.wait_left.map(|left| after(since, left)), self.deadline);
        let patience = earlier(limits.switch_after.map(|span| after(since, span)), out_of_time);
        let ask = Ask { now, limits, waker: Some(waker), last_resort };
        let mut waiting: Option<Waiting> = None;
        let mut lingering = false;
        let mut hopeless = Vec::new();

        for (index, (target, standing)) in self.plan.targets.iter().zip(&mut self.standings).enumerate() {
            if lingering || standing.ended.is_some() || self.only.is_some_and(|only| only != index) {
                target.leave(&mut standing.seat);
                continue;
            }
            if let Some(end) = out_of_time.filter(|end| Some(*end) != self.deadline) {
                standing.fit_backoff(end);
            }
            let hold = match ask_gate(target, &mut standing.seat, &ask) {
                Answer::Enter(permit) => return Some(Choice::Go(index, permit)),
                Answer::Wait(hold) => hold,
                Answer::Open { until } => {
                    (standing.ended, standing.come_back) = (Some(GaveUp::GateOpen), Some(until));
                    continue;
                }
                Answer::QueueFull => {
                    standing.ended = Some(GaveUp::QueueFull);
                    continue;
                }
            };
            if hold.health == Health::Hopeless && !last_resort {
                hopeless.push(index);
                continue;
            }
            if out_of_time.is_some_and(|end| hold.earliest > end || now >= end) {
                target.leave(&mut standing.seat);
                standing.ended = Some(if out_of_time == self.deadline { GaveUp::Deadline } else { GaveUp::MaxWait });
                standing.come_back = Some(hold.expected);
                continue;
            }
            lingering = index >= self.furthest
                && hold.health == Health::Up
                && patience.is_none_or(|end| hold.expected <= end && now < end);
            let ask_at = earlier(hold.ask_at, if lingering { patience } else { out_of_time });
            let this = Waiting { ask_at, rests_until: hold.ask_at, target: index, expected: hold.expected };
            waiting = Some(waiting.map_or(this, |other| Waiting {
                ask_at: earlier(other.ask_at, ask_at),
                rests_until: earlier(other.rests_until, hold.ask_at),
                ..if other.expected <= this.expected { other } else { this }
            }));
        }
        let waiting = waiting?;
        // Only now, when there will be no second round to join them again: leaving a line wakes the
        // next in it, and two callers at two gates would keep each other awake.
        for index in hopeless {
            self.plan.targets[index].leave(&mut self.standings[index].seat);
        }
        Some(Choice::Wait(waiting))
    }
}

fn ask_gate(target: &super::Target, seat: &mut Seat, ask: &Ask<'_>) -> Answer {
    match (&target.gate, seat.ready_at(ask.now)) {
        (Some(gate), _) => gate.ask(seat, ask),
        (None, Some(at)) => Answer::Wait(Hold { ask_at: Some(at), earliest: at, expected: at, health: Health::Up }),
        (None, None) => Answer::Enter(Permit::default()),
    }
}

impl super::Target {
    pub(super) fn leave(&self, seat: &mut Seat) {
        if let Some(gate) = &self.gate {
            gate.leave(seat);
        }
    }
}
