//! What is wrong with the primary target, and when.

use std::fmt;
use std::time::Duration;

use clap::ValueEnum;
use serde::Serialize;
use undaunted::policy::Span;

use super::format::{name, percent, seconds};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub(super) struct Fault {
    /// What a request that it strikes gets.
    pub(super) error: Error,
    /// The share of requests that it strikes at random.
    pub(super) share: f64,
    /// It also strikes those past this many a second.
    pub(super) limit: Option<f64>,
    /// How many requests the limit lets through at once.
    pub(super) burst: u32,
    /// It also strikes those past this many tokens a minute, of which a minute's can be used at once.
    pub(super) token_limit: Option<u64>,
    /// Both limits start afresh at this interval, instead of refilling steadily.
    #[serde(rename = "window_s", serialize_with = "seconds")]
    pub(super) window: Option<Duration>,
    /// It also strikes those that find this many running.
    pub(super) slots: Option<u32>,
    /// With more than this many running, a new call is slower in proportion.
    pub(super) capacity: Option<u32>,
    #[serde(rename = "start_s", serialize_with = "seconds")]
    pub(super) start: Duration,
    /// `None` if it never ends.
    #[serde(rename = "length_s", serialize_with = "seconds")]
    pub(super) length: Option<Duration>,
    #[serde(rename = "retry_after_s", serialize_with = "seconds")]
    pub(super) retry_after: Option<Duration>,
    /// A refusal asks instead for the whole seconds until the request would fit, or the outage ends.
    pub(super) exact_retry_after: bool,
    pub(super) headers: Headers,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
pub(super) enum Error {
    #[value(name = "503")]
    #[serde(rename = "503")]
    Unavailable,
    #[value(name = "429")]
    #[serde(rename = "429")]
    TooMany,
    #[serde(rename = "hang")]
    Hang,
}

/// What the target's rate-limit headers say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Headers {
    /// There are none
    None,
    /// What is left of each limit
    Honest,
    /// That nothing is left, always
    Empty,
    /// Numbers drawn at random
    Random,
}

impl Fault {
    /// It strikes nothing.
    pub(super) const NONE: Self = Self {
        error: Error::Unavailable,
        share: 0.0,
        limit: None,
        burst: 10,
        token_limit: None,
        window: None,
        slots: None,
        capacity: None,
        start: Duration::ZERO,
        length: None,
        retry_after: None,
        exact_retry_after: false,
        headers: Headers::None,
    };

    pub(super) fn end(&self) -> Option<Duration> {
        self.length.map(|length| self.start + length)
    }

    pub(super) fn is_on(&self, time: Duration) -> bool {
        self.start <= time && self.end().is_none_or(|end| time < end)
    }

    /// The requests that it strikes, in words; empty if there are none.
    fn struck(&self) -> String {
        let window = self.window.map(|window| format!(" (in windows of {})", Span(window)));
        let bursts = window.clone().unwrap_or_else(|| format!(" (bursts of {})", self.burst));
        let parts = [
            (self.share > 0.0).then(|| format!("{} of requests", percent(self.share))),
            self.limit.map(|limit| format!("requests past {limit} a second{bursts}")),
            self.token_limit
                .map(|limit| format!("requests past {limit} tokens a minute{}", window.unwrap_or_default())),
            self.slots.map(|slots| format!("requests past {slots} at once")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" and ")
    }

    fn effect(&self) -> String {
        match (self.error, self.retry_after) {
            (Error::Hang, _) => "hang".into(),
            (error, _) if self.exact_retry_after => format!("get {} with an exact Retry-After", name(&error)),
            (error, None) => format!("get {}", name(&error)),
            (error, Some(hint)) => format!("get {} with Retry-After {}", name(&error), Span(hint)),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            Some(self.struck()).filter(|struck| !struck.is_empty()).map(|struck| format!("{struck} {}", self.effect())),
            self.capacity.map(|capacity| format!("calls slow down past {capacity} at once")),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        f.write_str(&parts.join(", and "))?;
        match self.end() {
            _ if parts.is_empty() => f.write_str("nothing fails"),
            Some(end) => write!(f, " from {} s to {} s", self.start.as_secs_f64(), end.as_secs_f64()),
            None if self.start.is_zero() => Ok(()),
            None => write!(f, " from {} s on", self.start.as_secs_f64()),
        }?;
        match self.headers {
            Headers::None => Ok(()),
            headers => write!(f, "; {} headers", name(&headers)),
        }
    }
}
