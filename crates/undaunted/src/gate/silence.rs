//! Tells a slow answer from a hang, and one caller's hang from a target that is silent for everyone.

use std::time::{Duration, Instant};

use super::answer_times::AnswerTimes;
use super::hedge_budget::HedgeBudget;
use crate::policy::HedgeAfter;
use crate::time::after;

/// Nothing is overdue sooner, however quick the target.
const SOONEST_OVERDUE: Duration = Duration::from_secs(2);
/// When an attempt is overdue while nothing is known of the target.
const CAUTIOUS_OVERDUE: Duration = Duration::from_secs(80);
/// With this many answers seen, more will hardly change what is overdue.
const WELL_KNOWN: usize = 64;
/// How long one caller must hear nothing before the target is taken to be down. Each further caller halves it.
const LONE_SILENCE: Duration = Duration::from_secs(165);
const SHORTEST_SILENCE: Duration = Duration::from_secs(10);
/// An attempt that was given less time than this is not held against its target.
const HURRY: Duration = Duration::from_secs(1);
/// A probe's head start on the fallback, while nothing is known of the target.
const FIRST_HEAD_START: Duration = Duration::from_secs(5);
/// Of the callers that have a fallback, about one in this many probes a silent target.
const PROBE_SHARE: u32 = 30;
/// How long after one attempt was shown to have hung it is assumed that others do.
const HANGS_LAST: Duration = Duration::from_secs(60 * 60);

/// How late an attempt is that has given nothing.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Lateness {
    /// It is not, until about then.
    DueAt(Instant),
    Overdue,
    /// It is overdue, and attempts sent after it have been answered.
    Overtaken,
    /// It is overdue, and the target is down.
    Down,
    /// It is overdue, and was out during an outage that has since ended.
    Lost,
}

impl Lateness {
    /// For a target whose callers share nothing, and so learn nothing.
    pub(crate) fn ungated(sent: Instant, now: Instant, hedge_after: HedgeAfter) -> Self {
        let due = after(sent, if let HedgeAfter::Fixed(after) = hedge_after { after } else { CAUTIOUS_OVERDUE });
        if now < due { Self::DueAt(due) } else { Self::Overdue }
    }
}

/// What the gate notes of an attempt whose time it wants to know.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Watch {
    sent: Instant,
    pub(super) first_look: Instant,
    pub(super) is_stream: bool,
    pub(super) is_paid_for: bool,
    follows_timeout: bool,
    /// Set for a probe: how long it may run before a fallback starts.
    head_start: Option<Duration>,
    /// The count of signs of life when it was counted among the unanswered.
    counted_at: Option<u64>,
    outages_ended: u32,
}

#[derive(Debug, Default)]
pub(super) struct Silence {
    /// Of whole answers, and of streams' first content.
    times: [AnswerTimes; 2],
    pub(super) budget: HedgeBudget,
    signs_of_life: u64,
    last_sign: Option<Instant>,
    /// When the latest of the answered attempts was sent.
    answered_up_to: Option<Instant>,
    /// Attempts found overdue since the last sign of life.
    unanswered: u32,
    outages_ended: u32,
    /// When an attempt was last shown to have hung, by the answer to a later one.
    latest_hang: Option<Instant>,
    /// Set while the gate is open because of silence.
    probing: Option<Probing>,
}

#[derive(Debug)]
struct Probing {
    latest: Instant,
    made: u32,
    passed_over: u32,
}

impl Silence {
    pub(super) fn on_send(&mut self, now: Instant, is_stream: bool, is_probe: bool, follows_timeout: bool) -> Watch {
        self.budget.on_send();
        let head_start = self.probing.as_ref().filter(|_| is_probe).map(|_| self.head_start(is_stream));
        if let Some(probing) = self.probing.as_mut().filter(|_| is_probe) {
            *probing = Probing { latest: now, made: probing.made + 1, passed_over: 0 };
        }
        let is_well_known = self.times[usize::from(is_stream)].len() >= WELL_KNOWN && !is_probe;
        let first_look = after(now, if is_well_known { self.overdue(is_stream) } else { SOONEST_OVERDUE });
        let outages_ended = self.outages_ended;
        Watch {
            sent: now,
            first_look,
            is_stream,
            is_paid_for: false,
            follows_timeout,
            head_start,
            counted_at: None,
            outages_ended,
        }
    }

    pub(super) fn on_answer(&mut self, watch: Option<Watch>, now: Instant) {
        self.on_sign_of_life(now);
        if let Some(watch) = watch {
            self.times[usize::from(watch.is_stream)].push(now.saturating_duration_since(watch.sent));
            // The same request has been answered, so the attempt that timed out had hung, and a hedge would have won.
            if watch.follows_timeout {
                self.latest_hang = Some(now);
                self.budget.on_win();
            }
            self.answered_up_to = self.answered_up_to.max(Some(watch.sent));
        }
    }

    pub(super) fn on_sign_of_life(&mut self, now: Instant) {
        (self.signs_of_life, self.last_sign, self.unanswered) = (self.signs_of_life + 1, Some(now), 0);
    }

    /// The gate has opened because of silence.
    pub(super) fn on_open(&mut self, now: Instant) {
        self.probing = Some(Probing { latest: now, made: 0, passed_over: 0 });
    }

    pub(super) fn on_hedge_won(&mut self, Watch { sent, is_paid_for, .. }: Watch) {
        self.latest_hang = Some(sent);
        if is_paid_for {
            self.budget.on_win();
        }
    }

    pub(super) fn is_hanging(&self, now: Instant) -> bool {
        self.latest_hang.is_some_and(|at| now < after(at, HANGS_LAST))
    }

    /// Whether the gate is open because of silence.
    pub(super) fn has_opened_gate(&self) -> bool {
        self.probing.is_some()
    }

    /// The next caller probes, even one with a fallback.
    pub(super) fn probe_at_once(&mut self) {
        if let Some(probing) = &mut self.probing {
            probing.passed_over = PROBE_SHARE;
        }
    }

    pub(super) fn on_close(&mut self) {
        self.outages_ended += u32::from(self.probing.take().is_some());
    }

    /// Whether a caller with a fallback is to take it, though a probe may be due.
    pub(super) fn passes_over(&mut self, now: Instant) -> bool {
        let pause = self.head_start(false).min(self.head_start(true)).saturating_mul(PROBE_SHARE);
        let Some(probing) = &mut self.probing else { return false };
        probing.passed_over += 1;
        probing.passed_over < PROBE_SHARE && now < after(probing.latest, pause)
    }

    /// It grows with each probe, in case the target is not silent but has become slow.
    fn head_start(&self, is_stream: bool) -> Duration {
        let first = self.usual(is_stream).map_or(FIRST_HEAD_START, |usual| (usual * 2).max(SOONEST_OVERDUE));
        let made = self.probing.as_ref().map_or(0, |probing| probing.made);
        first.saturating_mul(1 + made).min(LONE_SILENCE.max(first))
    }

    pub(super) fn usual(&self, is_stream: bool) -> Option<Duration> {
        self.times[usize::from(is_stream)].slow()
    }

    pub(super) fn is_unusual(&self, took: Duration, is_stream: bool) -> bool {
        took >= self.usual(is_stream).map_or(HURRY, |usual| (usual * 2).max(HURRY))
    }

    /// The fewer answers there are to learn from, the wider the margin.
    fn overdue(&self, is_stream: bool) -> Duration {
        let times = &self.times[usize::from(is_stream)];
        let Some(slow) = times.slow() else { return CAUTIOUS_OVERDUE };
        let margin = 1.5 + 30.0 / times.len() as f64;
        slow.max(SOONEST_OVERDUE / 4).mul_f64(margin).clamp(SOONEST_OVERDUE, CAUTIOUS_OVERDUE.max(slow * 2))
    }

    pub(super) fn lateness(
        &mut self,
        watch: &mut Watch,
        now: Instant,
        hedge_after: HedgeAfter,
        is_open: bool,
    ) -> Lateness {
        let learnt = self.overdue(watch.is_stream);
        let overdue = if let HedgeAfter::Fixed(overdue) = hedge_after { overdue } else { learnt };
        let due = after(watch.sent, watch.head_start.filter(|_| is_open).unwrap_or(overdue));
        if now < due {
            return Lateness::DueAt(due);
        }
        // A hedge is not counted as another unanswered caller, since it repeats a request that may simply be slow.
        if !watch.is_paid_for && watch.counted_at.replace(self.signs_of_life) != Some(self.signs_of_life) {
            self.unanswered += 1;
        }
        let silent_for = now.saturating_duration_since(self.last_sign.map_or(watch.sent, |at| at.max(watch.sent)));
        if is_open || silent_for >= self.telling_silence(watch.is_stream, hedge_after) {
            Lateness::Down
        } else if watch.outages_ended != self.outages_ended {
            Lateness::Lost
        } else if self.answered_up_to > Some(watch.sent) {
            Lateness::Overtaken
        } else {
            Lateness::Overdue
        }
    }

    /// How long the target must have said nothing to anyone, given how many are waiting, to be taken as down.
    fn telling_silence(&self, is_stream: bool, hedge_after: HedgeAfter) -> Duration {
        let lone = match hedge_after {
            HedgeAfter::Fixed(overdue) => overdue.saturating_mul(10).clamp(SHORTEST_SILENCE, LONE_SILENCE).max(overdue),
            _ => LONE_SILENCE,
        };
        let shortest = match (self.usual(is_stream), hedge_after) {
            (None, _) => lone,
            (Some(usual), HedgeAfter::Fixed(_)) => SHORTEST_SILENCE.max(usual * 3),
            (Some(_), _) => SHORTEST_SILENCE.max(self.overdue(is_stream) * 2),
        };
        shortest.max(lone / 2u32.saturating_pow(self.unanswered.saturating_sub(1)))
    }
}
