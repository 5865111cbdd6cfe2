//! What is counted while a scenario plays, and the figures made from it.

use std::time::Duration;

use serde::Serialize;

use super::timeline::Timeline;

/// The smallest and the largest requests are each this share of all.
const EXTREMES: f64 = 0.1;

/// The counts of one seed.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) failed_requests: u64,
    pub(super) timeline: Timeline,
    pub(super) limit_used: Option<f64>,
    requests: u64,
    fallback_answers: u64,
    /// For the smallest requests and the largest: their waits in seconds, and their number.
    waits: [(f64, f64); 2],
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

    /// The attempt that brought it was sent `waited` after its call began.
    pub(super) fn on_answer(&mut self, target: usize, size_rank: Option<f64>, waited: Duration) {
        self.fallback_answers += u64::from(target > 0);
        if let Some(rank) = size_rank.filter(|rank| !(EXTREMES..1.0 - EXTREMES).contains(rank)) {
            let (total, count) = &mut self.waits[usize::from(rank > EXTREMES)];
            (*total, *count) = (*total + waited.as_secs_f64(), *count + 1.0);
        }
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
    pub(super) fallback_answers: f64,
    /// The share of what the limit allowed.
    pub(super) limit_used: Option<f64>,
    /// The mean wait of the smallest tenth of requests, and of the largest.
    pub(super) smallest_wait_s: Option<f64>,
    pub(super) largest_wait_s: Option<f64>,
}

impl Score {
    pub(super) fn over(tallies: &[Tally], agents: u32) -> Self {
        let total = |count: fn(&Tally) -> f64| tallies.iter().map(count).sum::<f64>();
        let seeds = tallies.len() as f64;
        let finished = total(|tally| tally.finished.into());
        let wait = |size: usize| {
            let waits = tallies.iter().map(|tally| tally.waits[size]);
            let (total, count) = waits.fold((0.0, 0.0), |sum, seed| (sum.0 + seed.0, sum.1 + seed.1));
            (count > 0.0).then(|| total / count)
        };
        Self {
            finished: finished / (seeds * f64::from(agents)),
            requests: total(|tally| tally.requests as f64) / seeds,
            failed_requests: total(|tally| tally.failed_requests as f64) / seeds,
            run_time_s: (finished > 0.0).then(|| total(|tally| tally.run_time.as_secs_f64()) / finished),
            last_finish_s: mean(tallies.iter().filter_map(|tally| Some(tally.last_finish?.as_secs_f64()))),
            slowest_resume_s: tallies.iter().filter_map(|tally| tally.slowest_resume).max().map(|at| at.as_secs_f64()),
            fallback_answers: total(|tally| tally.fallback_answers as f64) / seeds,
            limit_used: mean(tallies.iter().filter_map(|tally| tally.limit_used)),
            smallest_wait_s: wait(0),
            largest_wait_s: wait(1),
        }
    }
}

pub(super) fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}
