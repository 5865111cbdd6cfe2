//! What a target says of its limits, whatever the headers in which it says so.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The limits that a target stated with one answer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RateLimits {
    /// The limit on requests.
    pub requests: Option<Allowance>,
    /// The limit on tokens; of several, the one that is nearest to running out.
    pub tokens: Option<Allowance>,
}

/// How much of one limit is left.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Allowance {
    /// The most that can be used at once.
    pub limit: u64,
    /// How much of that is left.
    pub remaining: u64,
    /// How long until all of it is back.
    #[serde(rename = "reset_ms", with = "crate::millis::optional", default)]
    pub reset: Option<Duration>,
}

impl RateLimits {
    /// Limits on requests and on tokens, where each is known.
    pub const fn new(requests: Option<Allowance>, tokens: Option<Allowance>) -> Self {
        Self { requests, tokens }
    }
}

impl Allowance {
    /// `remaining` of `limit`, which is whole again after `reset`.
    pub const fn new(limit: u64, remaining: u64, reset: Option<Duration>) -> Self {
        Self { limit, remaining, reset }
    }
}
