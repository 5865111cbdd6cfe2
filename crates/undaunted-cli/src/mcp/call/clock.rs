//! When a call's time is up. Progress starts its timeout and its budget afresh, and a question stops both.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};
use undaunted::Policy;

use crate::mcp::progress::ProgressTracker;
use crate::mcp::wire::Message;

/// Stands for no limit, and keeps sums of times in range.
const NEVER: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

pub(super) struct Clock {
    progress: Arc<ProgressTracker>,
    /// For one attempt.
    timeout: Duration,
    /// For all attempts, and the waits between them.
    budget: Duration,
    /// Nothing moves this.
    deadline: Instant,
}

impl Clock {
    pub(super) fn start(request: &Message, policy: &Policy, budget: Option<Duration>) -> Self {
        let (timeout, deadline) = (bounded(policy.timeout()), Instant::now() + bounded(policy.deadline()));
        Self { progress: ProgressTracker::of(request), timeout, budget: bounded(budget), deadline }
    }

    pub(super) fn progress(&self) -> Arc<ProgressTracker> {
        self.progress.clone()
    }

    pub(super) fn deadline(&self) -> Instant {
        self.deadline
    }

    /// When the call must be answered, as things stand.
    pub(super) fn end(&self) -> Instant {
        self.deadline.min(self.progress.last() + self.budget)
    }

    pub(super) fn within_call<T>(&self, work: impl Future<Output = T>) -> impl Future<Output = Option<T>> {
        until(move || self.end(), Box::pin(work))
    }

    /// Counts from now, since a wait for the server to restart is no fault of the attempt's.
    pub(super) fn within_attempt<T>(&self, work: impl Future<Output = T>) -> impl Future<Output = Option<T>> {
        let sent = Instant::now();
        until(move || self.end().min(sent.max(self.progress.last()) + self.timeout), Box::pin(work))
    }

    /// For a write whose caller has stopped waiting: `grace` of silence, up to that much past the deadline.
    pub(super) fn within_grace<T>(
        &self,
        grace: Duration,
        work: impl Future<Output = T>,
    ) -> impl Future<Output = Option<T>> {
        let left = Instant::now();
        until(move || left.max(self.progress.last().min(self.deadline)) + bounded(Some(grace)), Box::pin(work))
    }
}

fn bounded(limit: Option<Duration>) -> Duration {
    limit.map_or(NEVER, |limit| limit.min(NEVER))
}

/// Since `end` only ever moves later, it is enough to look at it again each time that it comes.
async fn until<T>(end: impl Fn() -> Instant, mut work: impl Future<Output = T> + Unpin) -> Option<T> {
    loop {
        let planned = end();
        match timeout_at(planned, &mut work).await {
            Ok(done) => return Some(done),
            Err(_) if end() <= planned => return None,
            Err(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tokio::time::sleep;
    use undaunted::Settings;

    use super::*;

    const fn seconds(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    /// A timeout of 60 s, a budget of 55 s and a deadline of 30 min.
    fn clock() -> Clock {
        let policy = Policy::tool().with(&Settings::new().deadline(seconds(1800))).unwrap();
        Clock::start(&Message::request("tools/call", json!({})), &policy, Some(seconds(55)))
    }

    /// Whether the tool finished, and when the wait for it ended.
    async fn time(clock: &Clock, tool: impl Future<Output = ()>) -> (bool, u64) {
        let start = Instant::now();
        (clock.within_attempt(tool).await.is_some(), start.elapsed().as_secs())
    }

    async fn report_every_five_seconds(clock: &Clock, times: u64) {
        for progress in 0..times {
            sleep(seconds(5)).await;
            clock.progress.handle_progress(Message::request("notifications/progress", json!({"progress": progress})));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_silent_call_ends_before_its_client_gives_up() {
        assert_eq!(time(&clock(), sleep(seconds(120))).await, (false, 55));
    }

    #[tokio::test(start_paused = true)]
    async fn progress_carries_a_two_minute_tool_to_its_end() {
        let clock = clock();
        assert_eq!(time(&clock, report_every_five_seconds(&clock, 24)).await, (true, 120));
    }

    #[tokio::test(start_paused = true)]
    async fn endless_progress_ends_at_the_deadline() {
        let clock = clock();
        assert_eq!(time(&clock, report_every_five_seconds(&clock, u64::MAX)).await, (false, 1800));
    }

    #[tokio::test(start_paused = true)]
    async fn the_clock_stands_still_while_the_user_is_asked_and_runs_again_after() {
        let clock = clock();
        let tool = async {
            let question = clock.progress.pause();
            sleep(seconds(600)).await;
            drop(question);
            std::future::pending().await
        };
        assert_eq!(time(&clock, tool).await, (false, 655));
    }
}
