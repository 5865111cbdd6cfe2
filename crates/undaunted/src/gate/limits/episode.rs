//! What is kept from a target's first refusal until it has long stopped refusing.

use std::time::{Duration, Instant};

use super::control::Control;
use super::cost::Costs;
use super::pace::Pace;
use super::pause::Pause;
use super::run::Runs;
use super::sends::{Sends, Sent};
use super::slots::Slots;

/// A pace is lifted once it has held nobody back for so long, and the rest is forgotten after so long.
const PACE_LASTS: Duration = Duration::from_secs(30);
const EPISODE_LASTS: Duration = Duration::from_secs(5 * 60);
/// Fewer callers in trouble than this are held back enough by their own backoff.
const SMALLEST_CROWD: usize = 3;
const MOST_RECALLED: u64 = 1024;

/// What the latest outcomes have led to.
pub(in crate::gate) enum Change {
    Trial,
    PauseCut,
    /// The pace was so many sends a second.
    Lifted(f64),
}

#[derive(Debug)]
pub(super) struct Episode {
    pub(super) sends: Sends,
    pub(super) runs: Runs,
    pub(super) pause: Pause,
    pub(super) control: Control,
    pub(super) slots: Slots,
    pub(super) costs: Costs,
    /// The number of the next send.
    pub(super) next: u64,
    pub(super) tokens_so_far: u64,
    /// The latest refusal, or send that had been held back.
    pub(super) troubled_at: Instant,
}

impl Episode {
    /// `next` is the number of the next send.
    pub(super) fn new(now: Instant, next: u64) -> Self {
        Self {
            sends: Sends::new(next),
            runs: Runs::after(next),
            pause: Pause::default(),
            control: Control::default(),
            slots: Slots::default(),
            costs: Costs::default(),
            next,
            tokens_so_far: 0,
            troubled_at: now,
        }
    }

    /// Nothing was noted of the sends before number `next`, of which so many may still be `running`.
    /// They are taken to be like the one that was `refused`.
    pub(super) fn recalling(now: Instant, next: u64, running: usize, refused: Sent) -> Self {
        let first = refused.number.min(next.saturating_sub(running as u64)).max(next.saturating_sub(MOST_RECALLED));
        let mut episode = Self { next, ..Self::new(now, first) };
        episode.costs.on_send(refused.estimate);
        for number in first..next {
            episode.sends.on_send(
                if number <= refused.number { refused.at } else { now },
                episode.costs.typical(),
                None,
            );
        }
        episode
    }

    /// Acts on the outcomes that are known by now, with so many callers `waiting` here and `elsewhere` in a fleet.
    pub(super) fn settle(&mut self, now: Instant, waiting: usize, elsewhere: usize) -> Option<Change> {
        let (before, mut change) = (self.control.pace.as_ref().map(Pace::rate), None);
        while let Some((outcome, running)) = self.sends.take(now) {
            self.runs.observe(outcome.at, outcome.refused);
            if !outcome.refused && self.pause.on_acceptance(now, outcome.at) {
                change = Some(Change::PauseCut);
            }
            if let Some(running) = running {
                self.costs.observe(outcome.tokens, outcome.refused);
                self.slots.observe(running, outcome.refused);
            }
            if self.slots.most().is_some() {
                self.control = Control::default();
                continue;
            }
            if outcome.refused && self.control.reconsider_unit(now, outcome.tokens) {
                self.costs.forget_refusals();
            }
            self.control.observe(now, outcome);
            if outcome.refused && waiting + elsewhere >= SMALLEST_CROWD && self.control.wants_trial(elsewhere > 0) {
                self.control.try_pacing(now, self.costs.unit());
                change = Some(Change::Trial);
            }
        }
        if waiting == 0 && now >= self.troubled_at + PACE_LASTS {
            self.control.lift();
            self.slots = Slots::default();
        }
        before.filter(|_| self.control.pace.is_none()).map(Change::Lifted).or(change)
    }

    pub(super) fn is_over(&self, now: Instant) -> bool {
        now >= self.troubled_at + EPISODE_LASTS && self.pause.until(now).is_none()
    }
}
