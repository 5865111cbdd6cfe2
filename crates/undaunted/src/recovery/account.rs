//! From a call's state to its report.

use std::time::Instant;

use super::call::{Phase, Recovery};
use super::history::Started;
use super::report::{AttemptReport, GaveUp, Outcome, Report};

impl Recovery {
    /// The account of the call. Before it has finished or been [cancelled](Self::cancel), that is
    /// the account so far, with the outcome [`Cancelled`](Outcome::Cancelled).
    pub fn report(&self) -> Report {
        let (outcome, gave_up) = match self.phase {
            Phase::Finished(outcome, gave_up) => (outcome, gave_up),
            _ => (Outcome::Cancelled, None),
        };
        let history = &self.history;
        let come_back = self.targets.iter().filter_map(|state| state.come_back).filter(|at| *at > self.now).min();
        // A write that `verify` found to have happened was served by the target of its last attempt.
        let served_by = history.winner.map(|winner| winner.target).or(self.last_failed_target());
        Report {
            operation: self.plan.name.clone(),
            outcome,
            gave_up,
            limit: gave_up.and_then(|why| self.limit_reached(why)).map(Into::into),
            replayed: history.replayed,
            write: history.write.clone(),
            target: served_by.filter(|_| outcome == Outcome::Success).map(|it| self.plan.targets[it].name.clone()),
            latency: self.now.saturating_duration_since(self.started),
            waited: history.waited,
            retry_after: come_back.filter(|_| outcome == Outcome::Failure).map(|at| at - self.now),
            usage: history.usage,
            cost: history.cost,
            leading: gave_up.and_then(|_| self.leading_attempt()),
            winner: self.winner().filter(|number| *number != history.count),
            attempts: self.attempt_reports(),
        }
    }

    fn attempt_reports(&self) -> Vec<AttemptReport> {
        let history = &self.history;
        let line = |attempt: Started, ended: Instant, failure, cancelled| AttemptReport {
            number: attempt.number,
            target: self.plan.targets[attempt.target].name.clone(),
            target_index: attempt.target,
            start: attempt.at.saturating_duration_since(self.started),
            wait: attempt.wait,
            duration: ended.saturating_duration_since(attempt.at),
            failure,
            hedge: attempt.is_hedge,
            cancelled,
            usage: attempt.usage,
            cost: self.plan.targets[attempt.target].prices.zip(attempt.usage).map(|(prices, usage)| prices.cost(usage)),
            changes: history.changes.iter().filter(|it| it.0 == attempt.number).map(|it| it.1.clone()).collect(),
        };
        let failed = history.failed.iter().map(|it| line(it.attempt, it.ended, Some(it.failure.clone()), false));
        let cancelled = history.cancelled.iter().map(|(attempt, ended)| line(*attempt, *ended, None, true));
        let running = self.running.iter().map(|running| line(running.attempt, self.now, None, false));
        let winner = history.winner.map(|winner| line(winner, self.now, None, false));
        let mut attempts: Vec<_> = failed.chain(cancelled).chain(running).chain(winner).collect();
        // A winner with a remark on it is among the failed too, and that line comes first.
        attempts.sort_by_key(|attempt| attempt.number);
        attempts.dedup_by_key(|attempt| attempt.number);
        attempts
    }

    /// The setting that ended a call which could have gone on.
    fn limit_reached(&self, why: GaveUp) -> Option<&'static str> {
        match why {
            GaveUp::MaxRetries => self.targets[self.leading_target()?].count_reached(&self.plan),
            GaveUp::MaxWait => Some("max_wait"),
            GaveUp::Deadline => Some("deadline"),
            GaveUp::QueueFull => Some("max_queue"),
            GaveUp::Unreachable => Some("max_unreachable_retries"),
            _ => None,
        }
    }
}
