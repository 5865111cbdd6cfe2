//! What has been saved since the proxy started, and what that cost.

use serde::Serialize;
use undaunted::{Outcome, Report};

#[derive(Debug, Clone, Default, Serialize)]
pub(super) struct Totals {
    calls: u64,
    /// Answered after a failed or overdue attempt, or by a fallback.
    recovered: u64,
    failed: u64,
    retries: u64,
    hedges: u64,
    hedges_won: u64,
    waited_ms: f64,
    tokens: u64,
    cost: f64,
    /// What targets reported for attempts whose answers nobody got.
    unused_tokens: u64,
    unused_cost: f64,
    /// An attempt that loses a race is cancelled before it reports anything. Its prompt is probably charged for.
    estimated_tokens: u64,
}

impl Totals {
    pub(super) fn add(&mut self, report: &Report) {
        let winner = report.winning_attempt();
        let hedges = report.hedges() as u64;
        self.calls += 1;
        self.recovered += u64::from(winner.is_some_and(|it| report.attempt_count() > 1 || it.target_index > 0));
        self.failed += u64::from(matches!(report.outcome, Outcome::Failure | Outcome::Unknown));
        self.retries += u64::from(report.attempt_count()).saturating_sub(1 + hedges);
        self.hedges += hedges;
        self.hedges_won += u64::from(winner.is_some_and(|winner| winner.hedge));
        self.waited_ms += report.waited.as_secs_f64() * 1e3;
        self.tokens = self.tokens.saturating_add(report.usage.unwrap_or_default().total());
        self.cost += report.cost.unwrap_or_default();
        let prompt = winner.and_then(|winner| winner.usage).unwrap_or_default().input_tokens;
        for attempt in report.attempts.iter().filter(|it| winner.is_none_or(|winner| winner.number != it.number)) {
            self.unused_cost += attempt.cost.unwrap_or_default();
            match attempt.usage {
                Some(usage) => self.unused_tokens = self.unused_tokens.saturating_add(usage.total()),
                None if attempt.cancelled => self.estimated_tokens = self.estimated_tokens.saturating_add(prompt),
                None => {}
            }
        }
    }
}
