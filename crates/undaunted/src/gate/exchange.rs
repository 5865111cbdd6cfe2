//! What a gate tells the same gate in other processes, and what it takes from them.
//!
//! The store carries an [`Update`] to the fleet's record and brings back a [`View`]. Nothing here
//! waits for that: if no view comes, the gate's own timers run out and it carries on alone.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::event::GateEvent;
use super::fleet::UnsentNews;
use super::handle::Gate;
use super::state::{Contact, State};
use crate::time::after;

/// A probe that is due goes to a process with callers waiting. Failing that, any process takes it
/// unasked, this many milliseconds later, at random so that the first is heard of before the second.
const UNASKED_PROBE_AFTER: std::ops::Range<u64> = 250..1000;
/// How long the fleet's permission to probe is kept for a waiter to use.
const GRANT_LASTS: Duration = Duration::from_millis(250);
/// How long a report that other processes are being refused is believed.
const REFUSALS_BELIEVED_FOR: Duration = Duration::from_secs(30);

/// A gate's news. Durations are milliseconds from now.
#[derive(Debug, Serialize)]
pub(crate) struct Update {
    era: u64,
    open: bool,
    /// The length of this process's run of failures, if that has changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<u32>,
    threshold: u32,
    cooldown: u64,
    probed: bool,
    wants_probe: bool,
    /// How surprising this process's run of rate limits is, if that has changed, and the latest one's hint.
    #[serde(skip_serializing_if = "Option::is_none")]
    surprise: Option<f64>,
    hint: u64,
    /// It has begun a trial of pacing.
    trial: bool,
    /// An operator has ended every wait.
    waits_ended: bool,
    /// What is left of a pause that it has begun.
    #[serde(skip_serializing_if = "Option::is_none")]
    pause: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    skip: Option<u64>,
    answered: bool,
    #[serde(skip)]
    local_era: u64,
}

/// The fleet's record of a gate. Durations are milliseconds from now.
#[derive(Debug, Deserialize)]
pub(crate) struct View {
    era: u64,
    open: bool,
    /// Negative if it is overdue.
    next_probe: i64,
    granted: bool,
    /// When the others last began a pause, and a trial, on the store's clock; 0 if not lately.
    limited_at: u64,
    trial_at: u64,
    /// How many of them are being rate limited.
    refused: usize,
    pause: u64,
    skip: u64,
    answered: bool,
}

impl Gate {
    /// Whether it knows anything that a fleet should.
    pub(crate) fn is_troubled(&self) -> bool {
        self.change(|state| {
            let UnsentNews { run, paused, skipped, .. } = state.fleet.unsent;
            state.breaker.next_probe().is_some() || run.is_some() || paused || skipped
        })
    }

    /// Takes its news.
    pub(crate) fn update(&self, now: Instant) -> Update {
        // Rounded up, so that nobody is told of less than the target asked for.
        let millis = |duration: Duration| duration.as_micros().div_ceil(1000).min(u32::MAX.into()) as u64;
        let left =
            |until: Option<Instant>| millis(until.map_or(Duration::ZERO, |until| until.saturating_duration_since(now)));
        self.change(|state| {
            let unsent = std::mem::take(&mut state.fleet.unsent);
            Update {
                era: state.fleet.era,
                open: state.breaker.next_probe().is_some(),
                run: unsent.run,
                threshold: state.fleet.threshold,
                cooldown: millis(state.fleet.cooldown),
                probed: unsent.probed,
                wants_probe: state.queue.line_len() > 0,
                surprise: unsent.refusals.map(|(surprise, _)| surprise),
                hint: unsent.refusals.map_or(0, |(_, hint)| millis(hint)),
                trial: unsent.trial,
                waits_ended: unsent.waits_ended,
                pause: unsent.paused.then(|| left(state.limiter.paused_until(now))),
                skip: unsent.skipped.then(|| left(state.skipped_until)),
                answered: state.contact == Contact::Answered,
                local_era: state.breaker.era(),
            }
        })
    }

    /// Takes back news that did not get through, as far as it will still be true later.
    pub(crate) fn keep(&self, update: &Update) {
        self.change(|state| {
            state.fleet.unsent.paused |= update.pause.is_some_and(|pause| pause > 0);
            state.fleet.unsent.skipped |= update.skip.is_some();
        });
    }

    /// Takes on the view that answered `update`. Returns when to exchange again, if nothing happens sooner.
    pub(crate) fn adopt(&self, now: Instant, update: &Update, view: &View) -> Option<Instant> {
        self.hear(|state| {
            if view.answered {
                state.contact = Contact::Answered;
            }
            // An operator has ended the waits since this view was made.
            if state.fleet.unsent.waits_ended {
                return;
            }
            if view.limited_at > std::mem::replace(&mut state.fleet.limited_at, view.limited_at) && view.pause > 0 {
                state.pause(now, Duration::from_millis(view.pause));
            }
            if view.trial_at > std::mem::replace(&mut state.fleet.trial_at, view.trial_at) {
                state.limiter.join_trial(now);
            }
            state.fleet.others_refused = Some((view.refused, now + REFUSALS_BELIEVED_FOR));
            if view.skip > 0 && state.skipped_until.is_none_or(|until| until <= now) {
                state.skipped_until = Some(after(now, Duration::from_millis(view.skip)));
            }
        });
        self.hear(|state| state.adopt_breaker(now, update, view));
        let due = u64::try_from(view.next_probe).ok().filter(|_| view.open)?;
        Some(after(now, Duration::from_millis(due + 1)))
    }
}

impl State {
    fn adopt_breaker(&mut self, now: Instant, update: &Update, view: &View) {
        // It opened or closed during the exchange, which is newer than the view, and is told next.
        let has_moved_on = self.breaker.era() != update.local_era;
        if !has_moved_on || view.open == update.open {
            self.fleet.era = view.era;
        }
        if has_moved_on || self.fleet.unsent.probed || self.fleet.unsent.waits_ended {
            return;
        }
        if view.granted {
            self.fleet.granted_until = Some(now + GRANT_LASTS);
        }
        let next_probe = match self.fleet.granted_until {
            Some(until) if until > now => now,
            _ => {
                let wait = view.next_probe.saturating_add_unsigned(fastrand::u64(UNASKED_PROBE_AFTER));
                after(now, Duration::from_millis(wait.max(0) as u64))
            }
        };
        match (update.open, view.open) {
            (false, false) => {}
            (true, false) => {
                self.breaker.close();
                self.on_close();
            }
            (was_open, true) => {
                self.breaker.hold_open(now, next_probe);
                if was_open { self.event = GateEvent::Turn } else { self.on_open() }
            }
        }
    }
}
