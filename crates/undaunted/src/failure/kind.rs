//! The vocabulary of failure: what went wrong, what to do, and whether the request arrived.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What went wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// The connection could not be made, or it broke.
    Network,
    /// No answer came in time.
    Timeout,
    /// The target failed while handling the request.
    ServerError,
    /// The target has no capacity just now.
    Overloaded,
    /// Too many requests; waiting helps.
    RateLimited,
    /// The request collided with another.
    Conflict,
    /// Out of credit, or past a fixed cap; waiting a little does not help.
    QuotaExhausted,
    /// No such model or resource.
    NotFound,
    /// The request is too large for the target.
    ContextTooLong,
    /// The request is wrong.
    InvalidRequest,
    /// The credentials are missing or wrong.
    Auth,
    /// The credentials do not allow this.
    Permission,
    /// A content filter stopped the request or its answer.
    ContentBlocked,
    /// The answer was cut at a length limit.
    OutputTruncated,
    /// A bug, or an error that nothing recognises.
    Other,
}

impl Kind {
    /// The name used in reports, settings and logs.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Network => "network",
            Self::Timeout => "timeout",
            Self::ServerError => "server_error",
            Self::Overloaded => "overloaded",
            Self::RateLimited => "rate_limited",
            Self::Conflict => "conflict",
            Self::QuotaExhausted => "quota_exhausted",
            Self::NotFound => "not_found",
            Self::ContextTooLong => "context_too_long",
            Self::InvalidRequest => "invalid_request",
            Self::Auth => "auth",
            Self::Permission => "permission",
            Self::ContentBlocked => "content_blocked",
            Self::OutputTruncated => "output_truncated",
            Self::Other => "other",
        }
    }

    /// What to do about this kind when nothing more is known.
    pub const fn usual_action(self) -> Action {
        match self {
            Self::Network | Self::Timeout | Self::ServerError | Self::Overloaded | Self::RateLimited => Action::Retry,
            Self::QuotaExhausted => Action::Switch,
            Self::ContextTooLong => Action::Compact,
            _ => Action::Stop,
        }
    }

    /// Whether this kind is a sign that the target is down.
    pub(crate) const fn is_outage(self) -> bool {
        matches!(self, Self::Network | Self::Timeout | Self::ServerError | Self::Overloaded)
    }

    /// What a person can do about it, where that is not simply to try later.
    pub const fn advice(self) -> Option<&'static str> {
        match self {
            Self::Auth => Some("check the API key, and that it is meant for this target"),
            Self::Permission => Some("check what the credentials are allowed to do"),
            Self::QuotaExhausted => Some("add credit, raise the cap, or configure a fallback"),
            Self::ContextTooLong => Some("shorten the request, or turn compaction on"),
            _ => None,
        }
    }
}

/// What to do about a failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// Try the same target again, after a wait.
    Retry,
    /// Leave this target and try the next.
    Switch,
    /// Shorten the request and try again; with no compactor, as [`Switch`](Self::Switch).
    Compact,
    /// End the call.
    Stop,
}

impl Action {
    /// The name used in reports, settings and logs.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Retry => "retry",
            Self::Switch => "switch",
            Self::Compact => "compact",
            Self::Stop => "stop",
        }
    }
}

/// Whether a failed request can have taken effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    /// It never left: a refused connection, a name that does not resolve.
    NotSent,
    /// The target answered that it would not do it.
    Refused,
    /// It may have been carried out: a timeout, a reset, any 5xx, a crash.
    Unknown,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
