//! What a gate tells the same gate in other processes, and what it takes from them.
//!
//! The store carries an [`Update`] to the fleet's record and brings back a [`View`]. Nothing here
//! waits for that: if no view comes, the gate's own timers run out and it carries on alone.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Gate;
use super::breaker::Admission;
use super::state::{Contact, GateEvent, State};
use crate::policy::Values;
use crate::time::after;

/// A probe that is due goes to a process with callers waiting. Failing that, any process takes it
/// unasked, this many milliseconds later, at random so that the first is heard of before the second.
const UNASKED_PROBE_AFTER: std::ops::Range<u64> = 250..1000;
/// How long the fleet's leave to probe is kept for a waiter to use.
const GRANT_LASTS: Duration = Duration::from_millis(250);

/// A gate's side of the exchange.
#[derive(Debug, Default)]
pub(super) struct Fleet {
    /// The record's era and its time of the last rate limit, as last seen.
    era: u64,
    limited_at: u64,
    granted_until: Option<Instant>,
    /// The failure that ended the run that the fleet has been told of.
    run_end: Option<Admission>,
    threshold: u32,
    cooldown: Duration,
    untold: Untold,
    /// There is news, which the store has not yet been told to come for.
    has_news: bool,
}

#[derive(Debug, Default, Clone, Copy)]
struct Untold {
    run: Option<u32>,
    probed: bool,
    limited: bool,
    skipped: bool,
}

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
    /// After a rate limit, what is left of its pause.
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
    /// When another process was last rate limited, on the store's clock; 0 if none lately was.
    limited_at: u64,
    pause: u64,
    skip: u64,
    answered: bool,
}

impl Fleet {
    pub(super) fn on_failure(&mut self, admission: Admission, run: u32, limits: &Values) {
        (self.threshold, self.cooldown) = (limits.failure_threshold, limits.cooldown);
        if run > 0 || self.run_end.is_some() {
            (self.run_end, self.untold.run, self.has_news) = ((run > 0).then_some(admission), Some(run), true);
        }
    }

    #[inline]
    pub(super) fn on_success(&mut self, admission: Admission) {
        if self.run_end.take_if(|end| end.at <= admission.at).is_some() {
            (self.untold.run, self.has_news) = (Some(0), true);
        }
    }

    /// A probe has been sent, or has failed; a cooldown starts at either.
    pub(super) fn on_probe(&mut self, cooldown: Duration) {
        (self.cooldown, self.granted_until, self.untold.probed, self.has_news) = (cooldown, None, true, true);
    }

    /// The fleet goes by the cooldown of whoever opens the gate or waits to probe it.
    pub(super) fn set_cooldown(&mut self, cooldown: Duration) {
        self.cooldown = cooldown;
    }

    pub(super) fn on_rate_limit(&mut self) {
        (self.untold.limited, self.has_news) = (true, true);
    }

    pub(super) fn on_change(&mut self, event: GateEvent) {
        self.untold.skipped |= matches!(event, GateEvent::Skipped(_));
        self.has_news |= matches!(event, GateEvent::Opened | GateEvent::Closed | GateEvent::Skipped(_));
    }

    pub(super) fn others_are_limited(&self) -> bool {
        self.limited_at > 0
    }

    #[inline]
    pub(super) fn has_news(&self) -> bool {
        self.has_news
    }

    pub(super) fn take_has_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }
}

impl Gate {
    /// Whether it knows anything that a fleet should.
    pub(crate) fn is_troubled(&self) -> bool {
        self.change(|state| {
            let Untold { run, limited, skipped, .. } = state.fleet.untold;
            state.breaker.next_probe().is_some() || run.is_some() || limited || skipped
        })
    }

    /// Takes its news.
    pub(crate) fn update(&self, now: Instant) -> Update {
        // Rounded up, so that nobody is told of less than the target asked for.
        let millis = |duration: Duration| duration.as_micros().div_ceil(1000).min(u32::MAX.into()) as u64;
        let left =
            |until: Option<Instant>| millis(until.map_or(Duration::ZERO, |until| until.saturating_duration_since(now)));
        self.change(|state| {
            let untold = std::mem::take(&mut state.fleet.untold);
            Update {
                era: state.fleet.era,
                open: state.breaker.next_probe().is_some(),
                run: untold.run,
                threshold: state.fleet.threshold,
                cooldown: millis(state.fleet.cooldown),
                probed: untold.probed,
                wants_probe: state.queue.line_len() > 0,
                pause: untold.limited.then(|| left(state.pace.paused_until(now))),
                skip: untold.skipped.then(|| left(state.skipped_until)),
                answered: state.contact == Contact::Answered,
                local_era: state.breaker.era(),
            }
        })
    }

    /// Takes back news that did not get through, as far as it will still be true later.
    pub(crate) fn keep(&self, update: &Update) {
        self.change(|state| {
            state.fleet.untold.limited |= update.pause.is_some_and(|pause| pause > 0);
            state.fleet.untold.skipped |= update.skip.is_some();
        });
    }

    /// Takes on the view that answered `update`. Returns when to exchange again, if nothing happens sooner.
    pub(crate) fn adopt(&self, now: Instant, update: &Update, view: &View) -> Option<Instant> {
        self.hear(|state| {
            if view.answered {
                state.contact = Contact::Answered;
            }
            if view.limited_at > std::mem::replace(&mut state.fleet.limited_at, view.limited_at) {
                let longer = state.pace.on_rate_limit_elsewhere(now, Duration::from_millis(view.pause));
                state.on_pause(longer);
            }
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
        if has_moved_on || self.fleet.untold.probed {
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
                self.breaker.hold_open(next_probe);
                if was_open { self.event = GateEvent::Turn } else { self.on_open() }
            }
        }
    }
}
