//! The primary target, which fails as its fault says.

use std::time::Duration;

use fastrand::Rng;
use undaunted::{Delivery, Failure, Kind};

use super::{Error, Fault};

/// How long an error takes to come back.
const REFUSAL: Duration = Duration::from_millis(50);

/// How a request ended.
pub(super) enum Reply {
    Success,
    Refusal(Failure),
    /// The client stopped waiting.
    Timeout,
}

pub(super) struct Provider {
    fault: Fault,
    rng: Rng,
    /// What was in the limit's bucket, and when.
    tokens: (f64, Duration),
}

impl Provider {
    pub(super) fn new(fault: Fault, rng: Rng) -> Self {
        Self { fault, rng, tokens: (fault.burst.into(), Duration::ZERO) }
    }

    /// The reply to a request that needs `latency` to succeed, and how long it takes. `None` if it hangs.
    pub(super) fn answer(&mut self, time: Duration, latency: Duration) -> Option<(Reply, Duration)> {
        if !self.fault.is_on(time) || (self.rng.f64() >= self.fault.share && self.take_token(time)) {
            return Some((Reply::Success, latency));
        }
        let failure = match self.fault.error {
            Error::Hang => return None,
            Error::Unavailable => Failure::new(Kind::Overloaded).with_status(503),
            Error::TooMany => Failure::new(Kind::RateLimited).with_status(429).with_delivery(Delivery::Refused),
        };
        Some((Reply::Refusal(failure.with_wait_hint(self.fault.retry_after)), REFUSAL))
    }

    fn take_token(&mut self, time: Duration) -> bool {
        let Some(rate) = self.fault.limit else { return true };
        let (before, then) = self.tokens;
        let tokens = (before + (time - then).as_secs_f64() * rate).min(self.fault.burst.into());
        let enough = tokens >= 1.0;
        self.tokens = (tokens - f64::from(enough), time);
        enough
    }
}
