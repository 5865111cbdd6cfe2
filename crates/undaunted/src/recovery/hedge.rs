//! When a silent attempt gets a second beside it, and where that goes.
//!
//! A hang sends no error, and a long answer looks like one, so the older attempt is never cancelled on a guess.
//! The second goes to the same target, since a healthy but slow primary must not lose to a weaker model. It goes
//! to a fallback only when the target is silent for everyone, or when the caller is about to leave.

use std::time::{Duration, Instant};

use super::call::Recovery;
use super::step::Step;
use crate::gate::{Answer, Gate, Lateness, Permit};
use crate::policy::HedgeAfter;
use crate::time::earlier;

/// A silent call asks its gate again after an eighth of its age, within these bounds, since what the gate
/// knows changes meanwhile.
const SOONEST_LOOK: Duration = Duration::from_millis(250);
const LATEST_LOOK: Duration = Duration::from_secs(5);
/// A fallback gets at least this part of the caller's patience, and at most half.
const FALLBACK_SHARE: u32 = 5;

impl Recovery {
    /// Sets when to look at an attempt that has just started.
    pub(super) fn plan_hedge(&mut self) {
        let hedge_after = self.plan.policy.values().hedge_after;
        self.hedge_at = match (&self.running[..], hedge_after) {
            _ if !self.plan.is_repeatable() || hedge_after == HedgeAfter::Never => None,
            ([only], _) => {
                let first_look = match (hedge_after, only.permit.first_look()) {
                    (HedgeAfter::Fixed(after), _) => Some(crate::time::after(self.now, after)),
                    (_, first_look) => first_look,
                };
                earlier(first_look, self.last_chance())
            }
            _ => Some(self.next_look(None)),
        };
    }

    /// Drops the younger of two silent attempts, if another has a better chance in its place.
    pub(super) fn make_room_for_hedge(&mut self) {
        if self.running.len() < 2 || !self.is_time_to_look() {
            return;
        }
        let [older, younger] = [0, 1].map(|index| self.running[index].attempt);
        let (lateness, is_last_chance) = (self.lateness(0), self.is_last_chance());
        // Each replacement waits half as long again, in case it is the request that is slow. It also waits a
        // cooldown, since dropping a probe lets another go at once.
        let cooldown = self.plan.policy.values().cooldown;
        let waited = self.now - younger.at >= ((younger.at - older.at) / 2).max(cooldown);
        let makes_room = if older.target == younger.target && (lateness == Lateness::Down || is_last_chance) {
            // With no fallback, an attempt is dropped so that a probe can go, since a hung attempt never shows
            // a recovery. That is not done at a target that has never answered: it may be slow, and bill for each.
            let has_worked = self.plan.targets[younger.target].gate.as_ref().is_some_and(Gate::has_succeeded);
            self.has_ready_fallback() || (has_worked && !is_last_chance && waited && self.may_hedge(younger.target))
        } else {
            match self.lateness(1) {
                Lateness::Lost => self.may_hedge(younger.target),
                Lateness::Overtaken => {
                    waited && self.may_hedge(younger.target) && self.can_afford_hedge(younger.target)
                }
                Lateness::Down => older.target != younger.target && self.has_ready_fallback(),
                _ => false,
            }
        };
        if makes_room {
            // On one target the newer attempt is dropped. On two it is the older, whose target was given up first.
            self.drop_loser(usize::from(older.target == younger.target), false);
        } else {
            self.hedge_at = Some(self.next_look(None));
        }
    }

    pub(super) fn start_hedge(&mut self) -> Option<Step> {
        if !self.is_time_to_look() {
            return None;
        }
        let (lateness, home) = (self.lateness(0), self.running[0].attempt.target);
        let leaves = lateness == Lateness::Down || self.is_last_chance();
        let elsewhere = || (0..self.plan.targets.len()).filter(|index| leaves && *index != home).collect::<Vec<_>>();
        let mut admitted = elsewhere().into_iter().find_map(|index| self.admit_hedge(index));
        let is_free = matches!(lateness, Lateness::Down | Lateness::Lost);
        let is_guess = matches!(lateness, Lateness::Overdue | Lateness::Overtaken);
        if admitted.is_none() && (is_free || (is_guess && self.can_afford_hedge(home))) {
            admitted = self.admit_hedge(home);
            if let (Some((_, permit)), Some(gate), true) = (&mut admitted, &self.plan.targets[home].gate, is_guess) {
                gate.pay_for_hedge(permit);
            }
        }
        let Some((target, permit)) = admitted else {
            self.hedge_at = Some(self.next_look(if let Lateness::DueAt(due) = lateness { Some(due) } else { None }));
            return None;
        };
        let name = self.plan.targets[target].name();
        tracing::info!(operation = self.plan.name(), to = name, "an attempt is overdue, so a second starts beside it");
        Some(self.start(target, permit, Duration::ZERO))
    }

    fn is_time_to_look(&self) -> bool {
        self.hedge_at.is_some_and(|at| at <= self.now)
    }

    fn next_look(&self, due: Option<Instant>) -> Instant {
        let age = self.now - self.running[0].attempt.at;
        let regular = self.now + (age / 8).clamp(SOONEST_LOOK, LATEST_LOOK);
        [due, self.last_chance()].into_iter().flatten().filter(|at| *at > self.now).fold(regular, Instant::min)
    }

    fn lateness(&mut self, index: usize) -> Lateness {
        let (running, limits) = (&mut self.running[index], self.plan.policy.values());
        match &self.plan.targets[running.attempt.target].gate {
            Some(gate) => gate.lateness(&mut running.permit, self.now, limits),
            None => Lateness::ungated(running.attempt.at, self.now, limits.hedge_after),
        }
    }

    /// The latest time at which a fallback could still answer a caller who has a timeout of its own.
    fn last_chance(&self) -> Option<Instant> {
        let oldest = &self.running[0];
        let whole_call = || self.patience_ends().zip(self.patience.map(|patience| patience.length));
        let (end, patience) =
            oldest.read_expires().zip(oldest.read_timeout.map(|timeout| timeout.length)).or_else(whole_call)?;
        let fallback = self.plan.targets.get(oldest.attempt.target + 1)?;
        let usual = fallback.gate.as_ref().and_then(|gate| gate.usual_answer_time(self.plan.streaming));
        end.checked_sub(usual.unwrap_or_default().clamp(patience / FALLBACK_SHARE, patience / 2))
    }

    fn is_last_chance(&self) -> bool {
        self.last_chance().is_some_and(|at| at <= self.now)
    }

    fn may_hedge(&self, target: usize) -> bool {
        let here = self.running.first().filter(|running| running.attempt.target == target);
        let age = here.map_or(Duration::ZERO, |running| self.now - running.attempt.at);
        self.only.is_none_or(|only| only == target) && self.targets[target].may_hedge(&self.plan, age)
    }

    fn can_afford_hedge(&self, target: usize) -> bool {
        let limits = self.plan.policy.values();
        self.plan.targets[target]
            .gate
            .as_ref()
            .map_or(self.targets[target].hedges == 0, |gate| gate.can_afford_hedge(limits))
    }

    fn has_ready_fallback(&self) -> bool {
        let is_busy = |index| self.running.iter().any(|running| running.attempt.target == index);
        self.plan.targets.iter().enumerate().any(|(index, target)| {
            !is_busy(index)
                && self.may_leave_for(index)
                && self.targets[index].waiter.ready_at(self.now).is_none()
                && target.gate.as_ref().is_none_or(|gate| gate.is_clear(self.now))
        })
    }

    fn may_leave_for(&self, target: usize) -> bool {
        self.may_hedge(target) && self.plan.policy.falls_back(&crate::Kind::Timeout.into())
    }

    /// Asks the target's gate, without joining its queue: an attempt is running meanwhile.
    fn admit_hedge(&mut self, target: usize) -> Option<(usize, Permit)> {
        let is_home = target == self.running[0].attempt.target;
        if !(if is_home { self.may_hedge(target) } else { self.may_leave_for(target) }) {
            return None;
        }
        let request = self.plan.admit_request(self.now, self.cost, None, is_home);
        match self.plan.targets[target].ask(&mut self.targets[target].waiter, &request) {
            Answer::Enter(permit) => Some((target, permit)),
            _ => None,
        }
    }
}
