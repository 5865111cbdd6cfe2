//! Decides when a target is down, when to look again, and when it is back.

use std::time::{Duration, Instant};

use super::streak::Streak;
use crate::policy::Values;
use crate::time::after;

/// A probe looks accepted once it has run this many times as long as the slowest failure.
const OUTLIVES_FAILURES: u32 = 4;
/// It takes this many such probes in a row to close the gate without an answer.
const QUIET_PROBES: u32 = 2;
/// In a long outage, the time between probes grows to the outage's length divided by this, up to `LONGEST_COOLDOWN`.
const PART_OF_OUTAGE: u32 = 30;
const LONGEST_COOLDOWN: Duration = Duration::from_secs(15);

#[derive(Debug, Default)]
pub(super) struct Breaker {
    /// Rises at each opening and closing, so that the result of an earlier admission is known as stale.
    era: u64,
    streak: Streak,
    /// Roughly how long the slower answers have lately taken.
    answer_time: Duration,
    open: Option<Open>,
}

#[derive(Debug)]
struct Open {
    since: Instant,
    next_probe: Instant,
    latest_probe: Option<Instant>,
    probes_running: u32,
    slowest_failure: Duration,
    /// The first of the probes sent since one last ended, and their number.
    quiet: Option<(Instant, u32)>,
}

/// When, and in which era, an attempt was let through.
#[derive(Debug, Clone, Copy)]
pub(super) struct Admission {
    pub(super) at: Instant,
    era: u64,
    /// Sends are numbered one after another, through every era.
    pub(super) number: u64,
}

/// What a failure showed.
pub(super) enum Finding {
    Nothing,
    /// The gate stays closed, with so many failures in a row beyond what chance explains.
    Run(u32),
    Down,
    /// It was a probe.
    StillDown,
}

impl Breaker {
    pub(super) fn era(&self) -> u64 {
        self.era
    }

    /// How many sends there have been, which is the number of the next.
    pub(super) fn sent(&self) -> u64 {
        self.streak.sent()
    }

    /// The time between probes. One that the user chose is kept to.
    pub(super) fn cooldown(&self, now: Instant, limits: &Values) -> Duration {
        self.open.as_ref().map_or(limits.cooldown, |open| open.cooldown(now, limits))
    }

    /// When the next probe may go; `None` while closed.
    #[inline]
    pub(super) fn next_probe(&self) -> Option<Instant> {
        self.open.as_ref().map(|open| open.next_probe)
    }

    pub(super) fn is_probing(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.probes_running > 0)
    }

    pub(super) fn is_probe(&self, admission: Admission) -> bool {
        self.open.is_some() && admission.era == self.era
    }

    #[inline]
    pub(super) fn admit(&mut self, now: Instant, limits: &Values) -> Admission {
        if let Some(open) = &mut self.open {
            // Counted from the start of this probe, since a model may take minutes to answer it.
            open.next_probe = after(now, open.cooldown(now, limits));
            open.latest_probe = Some(now);
            open.probes_running += 1;
            open.quiet.get_or_insert((now, 0)).1 += 1;
        }
        Admission { at: now, era: self.era, number: self.streak.on_send() }
    }

    /// Returns whether this closed the gate.
    #[inline]
    pub(super) fn on_success(&mut self, admission: Admission, now: Instant) -> bool {
        if now > admission.at || !self.answer_time.is_zero() {
            let took = now.saturating_duration_since(admission.at);
            self.answer_time = took.max(self.answer_time - self.answer_time / 8);
        }
        if admission.era == self.era {
            self.streak.on_success();
        }
        let closes = self.is_probe(admission);
        if closes {
            self.close();
        }
        closes
    }

    /// Closes the gate, and says so, if a target that is slow to answer has stopped refusing probes.
    /// To wait for the answer itself would make an outage a whole call longer for everyone.
    pub(super) fn close_if_accepting(&mut self, now: Instant) -> bool {
        let Some(Open { quiet: Some((since, QUIET_PROBES..)), next_probe, slowest_failure, .. }) = self.open else {
            return false;
        };
        // Silence for longer than an answer takes is a hang.
        let telling = slowest_failure.saturating_mul(OUTLIVES_FAILURES)..self.answer_time;
        let closes = next_probe <= now && telling.contains(&now.saturating_duration_since(since));
        if closes {
            self.close();
        }
        closes
    }

    /// A failure that does not `count` can only fail a probe.
    pub(super) fn on_failure(
        &mut self,
        admission: Admission,
        now: Instant,
        counts: bool,
        others_running: u32,
        limits: &Values,
    ) -> Finding {
        if admission.era != self.era {
            return Finding::Nothing;
        }
        let (took, next_probe) = (now.saturating_duration_since(admission.at), after(now, self.cooldown(now, limits)));
        if let Some(open) = &mut self.open {
            open.slowest_failure = open.slowest_failure.max(took);
            open.end_probe(admission, next_probe);
            return Finding::StillDown;
        }
        if !counts || limits.failure_threshold == 0 {
            self.streak.on_no_verdict(admission.number);
            return Finding::Nothing;
        }
        let run = self.streak.on_failure(admission.number, limits.failure_threshold, others_running);
        if run < limits.failure_threshold {
            return Finding::Run(run);
        }
        self.begin_era(Some(Open::new(now, next_probe, took)));
        Finding::Down
    }

    /// Opens the gate for a reason other than a run of failures, or moves its next probe if it is open.
    pub(super) fn hold_open(&mut self, now: Instant, next_probe: Instant) {
        match &mut self.open {
            Some(open) => open.next_probe = next_probe,
            // How long a failure takes is not known here, so a silent probe must not be taken as accepted.
            None => self.begin_era(Some(Open::new(now, next_probe, Duration::MAX))),
        }
    }

    #[cold]
    pub(super) fn close(&mut self) {
        self.begin_era(None);
    }

    /// The attempt showed nothing either way, so another may probe in its place.
    pub(super) fn on_no_verdict(&mut self, admission: Admission) {
        match &mut self.open {
            _ if admission.era != self.era => {}
            Some(open) => open.end_probe(admission, admission.at),
            None => self.streak.on_no_verdict(admission.number),
        }
    }

    fn begin_era(&mut self, open: Option<Open>) {
        (self.era, self.open) = (self.era + 1, open);
        self.streak.forget();
    }
}

impl Open {
    fn new(since: Instant, next_probe: Instant, slowest_failure: Duration) -> Self {
        Self { since, next_probe, latest_probe: None, probes_running: 0, slowest_failure, quiet: None }
    }

    fn cooldown(&self, now: Instant, limits: &Values) -> Duration {
        let thinned = (now.saturating_duration_since(self.since) / PART_OF_OUTAGE).min(LONGEST_COOLDOWN);
        if limits.has_preset_cooldown { limits.cooldown.max(thinned) } else { limits.cooldown }
    }

    fn end_probe(&mut self, admission: Admission, next_probe: Instant) {
        self.probes_running -= 1;
        self.quiet = None;
        if self.latest_probe == Some(admission.at) {
            self.next_probe = next_probe;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::{Policy, Settings};

    const SECOND: Duration = Duration::from_secs(1);

    fn fail(breaker: &mut Breaker, now: Instant, limits: &Values) -> Finding {
        let admission = breaker.admit(now, limits);
        breaker.on_failure(admission, now, true, 0, limits)
    }

    fn opened(now: Instant, limits: &Values) -> Breaker {
        let mut breaker = Breaker::default();
        let failures = 1 + (0..).take_while(|_| !matches!(fail(&mut breaker, now, limits), Finding::Down)).count();
        assert_eq!(failures, 10);
        breaker
    }

    fn probes_in_an_hour(policy: Policy) -> Vec<Duration> {
        let start = Instant::now();
        let (mut breaker, mut gaps, mut now) = (opened(start, policy.values()), Vec::new(), start);
        while let Some(next) = breaker.next_probe().filter(|next| *next <= start + 3600 * SECOND) {
            gaps.push(next - std::mem::replace(&mut now, next));
            assert!(matches!(fail(&mut breaker, now, policy.values()), Finding::StillDown));
        }
        gaps
    }

    #[test]
    fn probes_thin_out_in_a_long_outage_unless_the_user_chose_the_cooldown() {
        let gaps = probes_in_an_hour(Policy::model());
        assert_eq!((gaps[25], gaps[gaps.len() - 1]), (2 * SECOND, LONGEST_COOLDOWN));
        assert_eq!(probes_in_an_hour(Policy::model().with(&Settings::new().cooldown(2 * SECOND)).unwrap()).len(), 1800);
    }

    #[test]
    fn only_a_probe_closes_it_and_not_a_late_answer_to_an_earlier_send() {
        let (policy, now, mut breaker) = (Policy::model(), Instant::now(), Breaker::default());
        let early = breaker.admit(now, policy.values());
        breaker.hold_open(now, now + SECOND);
        assert!(!breaker.on_success(early, now));
        let probe = breaker.admit(now + SECOND, policy.values());
        assert!(breaker.on_success(probe, now + SECOND) && breaker.next_probe().is_none());
    }

    #[test]
    fn a_probe_that_shows_nothing_makes_way_for_another_at_once() {
        let (policy, now) = (Policy::model(), Instant::now());
        let mut breaker = opened(now, policy.values());
        let probe = breaker.admit(now + 2 * SECOND, policy.values());
        assert_eq!((breaker.is_probing(), breaker.next_probe()), (true, Some(now + 4 * SECOND)));
        breaker.on_no_verdict(probe);
        assert_eq!((breaker.is_probing(), breaker.next_probe()), (false, Some(now + 2 * SECOND)));
    }

    #[test]
    fn failures_from_before_a_closing_do_not_count_towards_the_next_opening() {
        let (policy, now) = (Policy::model(), Instant::now());
        let mut breaker = opened(now, policy.values());
        breaker.close();
        assert!(matches!(fail(&mut breaker, now, policy.values()), Finding::Run(1)));
    }
}
