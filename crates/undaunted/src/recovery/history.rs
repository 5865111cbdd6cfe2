//! What a call has done so far, from which its report is made.

use std::time::{Duration, Instant};

use super::{AttemptReport, Outcome, Phase, Recovery, Report};
use crate::failure::Failure;
use crate::usage::Usage;

/// Reports stay bounded under any `max_retries`.
const MOST_KEPT: usize = 1000;

#[derive(Debug, Clone, Copy)]
pub(super) struct Started {
    pub(super) number: u32,
    pub(super) target: usize,
    pub(super) wait: Duration,
    pub(super) at: Instant,
}

#[derive(Debug)]
pub(super) struct Failed {
    pub(super) attempt: Started,
    pub(super) ended: Instant,
    pub(super) failure: Failure,
}

/// Allocates nothing until an attempt fails.
#[derive(Debug, Default)]
pub(super) struct History {
    pub(super) latest: Option<Started>,
    pub(super) failed: Vec<Failed>,
    pub(super) waited: Duration,
    pub(super) usage: Option<Usage>,
    pub(super) cost: Option<f64>,
    pub(super) replayed: bool,
}

impl History {
    pub(super) fn push(&mut self, failed: Failed) {
        self.failed.push(failed);
        if self.failed.len() > MOST_KEPT {
            // Never a target's last attempt, which may be the one that leads.
            let repeated = |index: &usize| {
                self.last_failed_on(self.failed[*index].attempt.target) != Some(self.failed[*index].attempt.number)
            };
            if let Some(index) = (MOST_KEPT / 2..MOST_KEPT).find(repeated) {
                self.failed.remove(index);
            }
        }
    }

    fn last_failed_on(&self, target: usize) -> Option<u32> {
        self.failed.iter().rfind(|failed| failed.attempt.target == target).map(|failed| failed.attempt.number)
    }
}

impl Recovery {
    /// The account of the call. Before it has finished or been [cancelled](Self::cancel), that is
    /// the account so far, with the outcome [`Cancelled`](Outcome::Cancelled).
    pub fn report(&self) -> Report {
        let (outcome, gave_up) = match self.phase {
            Phase::Finished(outcome, gave_up) => (outcome, gave_up),
            _ => (Outcome::Cancelled, None),
        };
        let history = &self.history;
        let name = |index: usize| self.plan.targets[index].name.clone();
        let line = |attempt: Started, ended: Instant, failure| AttemptReport {
            number: attempt.number,
            target: name(attempt.target),
            target_index: attempt.target,
            wait: attempt.wait,
            duration: ended.saturating_duration_since(attempt.at),
            failure,
        };
        let mut attempts: Vec<_> = history
            .failed
            .iter()
            .map(|failed| line(failed.attempt, failed.ended, Some(failed.failure.clone())))
            .collect();
        if let Some(latest) =
            history.latest.filter(|latest| attempts.last().is_none_or(|last| last.number < latest.number))
        {
            attempts.push(line(latest, self.now, None));
        }
        let come_back =
            self.standings.iter().filter_map(|standing| standing.come_back).filter(|at| *at > self.now).min();
        Report {
            operation: self.plan.name.clone(),
            outcome,
            gave_up,
            replayed: history.replayed,
            target: history.latest.filter(|_| outcome == Outcome::Success).map(|latest| name(latest.target)),
            latency: self.now.saturating_duration_since(self.started),
            waited: history.waited,
            retry_after: come_back.filter(|_| outcome == Outcome::Failure).map(|at| at - self.now),
            usage: history.usage,
            cost: history.cost,
            leading: gave_up.and(self.leading_target()).and_then(|target| history.last_failed_on(target)),
            attempts,
        }
    }

    /// The target whose last error a failed call returns, if anything was sent.
    pub fn leading_target(&self) -> Option<usize> {
        self.only.or_else(|| self.history.failed.iter().map(|failed| failed.attempt.target).min())
    }
}
