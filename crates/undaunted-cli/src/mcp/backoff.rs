//! The waits between restarts of a server, and between reconnections of a stream.

use std::time::Duration;

use undaunted::{Policy, Settings};

/// Counts failures in a row. There is no jitter, since a process has only us to restart it.
#[derive(Default)]
pub(super) struct Backoff {
    failures: u32,
}

impl Backoff {
    /// Counts a failure, and says how long to wait after it: not at all after the first.
    pub(super) fn next(&mut self) -> Duration {
        let policy = Policy::tool().with(&Settings::new().initial_delay(Duration::from_millis(250)));
        let retry = self.failures.checked_sub(1);
        self.failures = self.failures.saturating_add(1);
        retry.map_or(Duration::ZERO, |retry| policy.expect("the delay is valid").delay(retry))
    }

    /// As [`next`](Self::next), for something that has ended after `lasting`. A long run starts the count afresh.
    pub(super) fn after(&mut self, lasting: Duration) -> Duration {
        if lasting >= Duration::from_secs(10) {
            self.reset();
        }
        self.next()
    }

    pub(super) fn failures(&self) -> u32 {
        self.failures
    }

    pub(super) fn reset(&mut self) {
        self.failures = 0;
    }
}
