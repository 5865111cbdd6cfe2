//! Decides when a target is down, and when to look again.

use std::time::{Duration, Instant};

use crate::time::after;

/// Failures among the last 64 results that open the gate, though never enough of them in a row.
const NEARLY_ALL: u32 = 58;

#[derive(Debug, Default)]
pub(super) struct Breaker {
    /// Rises at each opening and closing, so that the result of an earlier admission is known as stale.
    era: u64,
    /// The latest results, newest in the lowest bit; 1 is a failure.
    recent: u64,
    consecutive: u32,
    open: Option<Open>,
}

#[derive(Debug)]
struct Open {
    next_probe: Instant,
    latest_probe: Option<Instant>,
    probes_running: u32,
}

/// When, and in which era, an attempt was let through.
#[derive(Debug, Clone, Copy)]
pub(super) struct Admission {
    era: u64,
    at: Instant,
}

impl Breaker {
    pub(super) fn era(&self) -> u64 {
        self.era
    }

    /// When the next probe may go; `None` while closed.
    pub(super) fn next_probe(&self) -> Option<Instant> {
        self.open.as_ref().map(|open| open.next_probe)
    }

    pub(super) fn is_probing(&self) -> bool {
        self.open.as_ref().is_some_and(|open| open.probes_running > 0)
    }

    pub(super) fn admit(&mut self, now: Instant, cooldown: Duration) -> Admission {
        if let Some(open) = &mut self.open {
            // Counted from the start of this probe, since a model may take minutes to answer it.
            open.next_probe = after(now, cooldown);
            open.latest_probe = Some(now);
            open.probes_running += 1;
        }
        Admission { era: self.era, at: now }
    }

    /// Returns whether this closed the gate.
    pub(super) fn on_success(&mut self, admission: Admission) -> bool {
        if admission.era != self.era {
            return false;
        }
        if self.open.is_some() {
            self.close();
            return true;
        }
        self.recent <<= 1;
        self.consecutive = 0;
        false
    }

    /// Returns whether this opened the gate. A failure that does not `count` can only fail a probe.
    pub(super) fn on_failure(
        &mut self,
        admission: Admission,
        now: Instant,
        counts: bool,
        threshold: u32,
        cooldown: Duration,
    ) -> bool {
        if admission.era != self.era {
            return false;
        }
        if self.open.is_some() {
            self.end_probe(admission, after(now, cooldown));
            return false;
        }
        if !counts {
            return false;
        }
        self.recent = self.recent << 1 | 1;
        self.consecutive = self.consecutive.saturating_add(1);
        let down =
            threshold > 0 && (self.consecutive >= threshold || self.recent.count_ones() >= NEARLY_ALL.max(threshold));
        if down {
            self.trip(after(now, cooldown));
        }
        down
    }

    /// The attempt showed nothing either way, so another may probe in its place.
    pub(super) fn on_no_verdict(&mut self, admission: Admission) {
        if admission.era == self.era {
            self.end_probe(admission, admission.at);
        }
    }

    fn end_probe(&mut self, admission: Admission, next_probe: Instant) {
        let Some(open) = &mut self.open else { return };
        open.probes_running -= 1;
        if open.latest_probe == Some(admission.at) {
            open.next_probe = next_probe;
        }
    }

    fn trip(&mut self, next_probe: Instant) {
        let open = Open { next_probe, latest_probe: None, probes_running: 0 };
        *self = Self { era: self.era + 1, open: Some(open), ..Self::default() };
    }

    fn close(&mut self) {
        *self = Self { era: self.era + 1, ..Self::default() };
    }
}
