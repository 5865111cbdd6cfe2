//! What is counted while a scenario plays, and the figures made from it.

use std::time::Duration;

use serde::Serialize;

use super::timeline::Timeline;

/// The counts of one seed.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) failed_requests: u64,
    pub(super) timeline: Timeline,
    requests: u64,
    finished: u32,
    run_time: Duration,
    last_finish: Option<Duration>,
    slowest_resume: Option<Duration>,
}

impl Tally {
    pub(super) fn on_request(&mut self, time: Duration, target: usize) {
        self.requests += 1;
        self.timeline.at(time).requests += u64::from(target == 0);
    }

    /// A call that was under way when the fault ended sent its successful attempt this much later.
    pub(super) fn on_resume(&mut self, delay: Duration) {
        self.slowest_resume = self.slowest_resume.max(Some(delay));
    }

    pub(super) fn on_finish(&mut self, start: Duration, time: Duration) {
        self.finished += 1;
        self.run_time += time - start;
        self.last_finish = Some(time);
        self.timeline.at(time).finished += 1;
    }
}

/// Means over the seeds, unless stated. A time is `None` when there was nothing to time.
#[derive(Serialize)]
pub(super) struct Score {
    /// The share of runs.
    pub(super) finished: f64,
    pub(super) requests: f64,
    pub(super) failed_requests: f64,
    /// Of the runs that finished.
    pub(super) run_time_s: Option<f64>,
    pub(super) last_finish_s: Option<f64>,
    /// The worst of any seed.
    pub(super) slowest_resume_s: Option<f64>,
}

impl Score {
    pub(super) fn over(tallies: &[Tally], agents: u32) -> Self {
        let total = |count: fn(&Tally) -> f64| tallies.iter().map(count).sum::<f64>();
        let seeds = tallies.len() as f64;
        let finished = total(|tally| tally.finished.into());
        Self {
            finished: finished / (seeds * f64::from(agents)),
            requests: total(|tally| tally.requests as f64) / seeds,
            failed_requests: total(|tally| tally.failed_requests as f64) / seeds,
            run_time_s: (finished > 0.0).then(|| total(|tally| tally.run_time.as_secs_f64()) / finished),
            last_finish_s: mean(tallies.iter().filter_map(|tally| Some(tally.last_finish?.as_secs_f64()))),
            slowest_resume_s: tallies.iter().filter_map(|tally| tally.slowest_resume).max().map(|at| at.as_secs_f64()),
        }
    }
}

pub(super) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}
