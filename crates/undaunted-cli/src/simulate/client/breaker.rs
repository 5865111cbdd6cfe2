//! The textbook circuit breaker, as a baseline.

use std::time::{Duration, Instant};

const THRESHOLD: u32 = 5;
const COOLDOWN: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) enum Breaker {
    Closed { failures: u32 },
    Open { until: Instant },
    HalfOpen { trial_sent: Instant },
}

impl Default for Breaker {
    fn default() -> Self {
        Self::Closed { failures: 0 }
    }
}

impl Breaker {
    pub(super) fn admits(&mut self, now: Instant) -> bool {
        match *self {
            Self::Closed { .. } => true,
            Self::Open { until } if until <= now => {
                *self = Self::HalfOpen { trial_sent: now };
                true
            }
            _ => false,
        }
    }

    pub(super) fn record(&mut self, sent: Instant, now: Instant, success: bool) {
        *self = match *self {
            Self::Open { .. } => return,
            Self::HalfOpen { trial_sent } if sent != trial_sent => return,
            _ if success => Self::default(),
            Self::Closed { failures } if failures + 1 < THRESHOLD => Self::Closed { failures: failures + 1 },
            _ => Self::Open { until: now + COOLDOWN },
        };
    }
}
