//! What a driver may say of a call before it runs.

use std::time::{Duration, Instant};

use fastrand::Rng;

use super::call::{Patience, Recovery};
use super::running::ReadTimeout;

impl Recovery {
    /// Makes its jitter repeatable.
    #[must_use]
    pub fn seeded(mut self, seed: u64) -> Self {
        self.rng = Some(Rng::with_seed(seed));
        self
    }

    /// Asks for [`Step::Repair`](super::Step::Repair) after an invalid or overlong request.
    #[must_use]
    pub fn with_repair(mut self) -> Self {
        self.repairs = true;
        self
    }

    /// Asks for [`Step::Repair`](super::Step::Repair) when an answer breaks off after part of it was delivered, up to
    /// three times. A repair then means that the request now asks for the rest, and is retried as any failure is.
    #[must_use]
    pub fn with_continuation(mut self) -> Self {
        self.continuations = 3;
        self
    }

    /// Says how many tokens the request is expected to use, for a target that limits them.
    #[must_use]
    pub fn with_cost(mut self, tokens: u64) -> Self {
        self.cost = tokens;
        self
    }

    /// Says that the caller leaves after this long, unless an attempt is [renewed](super::Signal::Renewed) or
    /// committed meanwhile.
    ///
    /// The call ends by then. Unlike a deadline, that is held against a target that was silent throughout, and
    /// if the policy allows hedges, a fallback is started shortly before.
    #[must_use]
    pub fn with_patience(mut self, patience: Duration) -> Self {
        self.patience = Some(Patience { length: patience, since: self.now });
        self
    }

    /// Says that the caller would not have waited longer than this for any [bytes](super::Signal::Bytes) from a
    /// target. It covers no wait between attempts.
    ///
    /// A target that is silent for so long is not tried again in this call. It is blamed, and a fallback is started,
    /// as for [`with_patience`](Self::with_patience).
    #[must_use]
    pub fn with_read_timeout(mut self, timeout: Duration) -> Self {
        self.read_timeout = Some(ReadTimeout { length: timeout, ends_at_head: false });
        self
    }

    /// As [`with_read_timeout`](Self::with_read_timeout), for a caller that times only the wait for the first bytes.
    #[must_use]
    pub fn with_head_timeout(mut self, timeout: Duration) -> Self {
        self.read_timeout = Some(ReadTimeout { length: timeout, ends_at_head: true });
        self
    }

    /// Says that the caller would have tried again this many times after its [read timeout](Self::with_read_timeout),
    /// and now leaves that to this call. The policy's own limits still apply.
    #[must_use]
    pub fn with_timeout_retries(mut self, retries: u32) -> Self {
        self.timeout_retries = retries;
        self
    }

    /// Replaces the policy's deadline, from the next step on.
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.deadline = deadline;
    }
}
