//! What goes wrong, and to whom.

use std::fmt;
use std::time::Duration;

use clap::ValueEnum;
use serde::Serialize;
use undaunted::policy::Span;

use super::seconds;
use super::workload::Workload;

/// A scenario that has a name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Preset {
    /// 10% of requests get 503
    Flaky,
    /// 10% get a bare 429, whatever the load
    #[value(name = "random-429")]
    #[serde(rename = "random-429")]
    Random429,
    /// Half get 503 for two minutes
    Brownout,
    /// All get 503 for a minute
    Outage,
    /// The same, with a healthy second target
    OutageFallback,
    /// One run meets an outage of a minute
    LoneOutage,
    /// All start at once, against a limit of 10 requests a second
    RateLimit,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Scenario {
    pub(crate) name: Preset,
    pub(crate) workload: Workload,
    /// It strikes only the primary target.
    pub(crate) fault: Fault,
    /// Healthy targets behind the primary.
    pub(crate) fallbacks: usize,
}

#[derive(Debug, Clone, Copy, Serialize)]
pub(crate) struct Fault {
    /// What a request that it strikes gets.
    pub(crate) error: Error,
    /// The share of requests that it strikes at random.
    pub(crate) share: f64,
    /// It also strikes those past this many a second.
    pub(crate) limit: Option<f64>,
    /// How many requests the limit lets through at once.
    pub(crate) burst: u32,
    #[serde(rename = "start_s", serialize_with = "seconds")]
    pub(crate) start: Duration,
    /// `None` if it never ends.
    #[serde(rename = "length_s", serialize_with = "seconds")]
    pub(crate) length: Option<Duration>,
    #[serde(rename = "retry_after_s", serialize_with = "seconds")]
    pub(crate) retry_after: Option<Duration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
pub(crate) enum Error {
    #[value(name = "503")]
    #[serde(rename = "503")]
    Unavailable,
    #[value(name = "429")]
    #[serde(rename = "429")]
    TooMany,
    #[serde(rename = "hang")]
    Hang,
}

impl Preset {
    pub(crate) fn scenario(self) -> Scenario {
        const SECOND: Duration = Duration::from_secs(1);
        let standard = Workload::standard();
        let flaky = Fault {
            error: Error::Unavailable,
            share: 0.1,
            limit: None,
            burst: 10,
            start: Duration::ZERO,
            length: None,
            retry_after: None,
        };
        let outage = Fault { share: 1.0, start: 60 * SECOND, length: Some(60 * SECOND), ..flaky };
        let (workload, fault) = match self {
            Self::Flaky => (standard, flaky),
            Self::Random429 => (standard, Fault { error: Error::TooMany, ..flaky }),
            Self::Brownout => (standard, Fault { share: 0.5, length: Some(120 * SECOND), ..outage }),
            Self::Outage | Self::OutageFallback => (standard, outage),
            Self::LoneOutage => {
                (Workload { agents: 1, ramp: SECOND, ..standard }, Fault { start: 10 * SECOND, ..outage })
            }
            Self::RateLimit => (
                Workload { ramp: SECOND, ..standard },
                Fault { error: Error::TooMany, share: 0.0, limit: Some(10.0), retry_after: Some(SECOND), ..flaky },
            ),
        };
        Scenario { name: self, workload, fault, fallbacks: usize::from(self == Self::OutageFallback) }
    }
}

impl Scenario {
    pub(super) fn targets(&self) -> usize {
        1 + self.fallbacks
    }
}

impl Fault {
    pub(super) fn end(&self) -> Option<Duration> {
        self.length.map(|length| self.start + length)
    }

    pub(super) fn is_on(&self, time: Duration) -> bool {
        self.start <= time && self.end().is_none_or(|end| time < end)
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", super::table::name(&self.name), self.fault)?;
        match self.fallbacks {
            0 => Ok(()),
            1 => f.write_str(", with a healthy fallback"),
            count => write!(f, ", with {count} healthy fallbacks"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.share > 0.0 || self.limit.is_none() {
            let more = if self.limit.is_some() { " and " } else { "" };
            write!(f, "{}% of requests{more}", (self.share * 1e6).round() / 1e4)?;
        }
        if let Some(limit) = self.limit {
            write!(f, "requests past {limit} a second (bursts of {})", self.burst)?;
        }
        match (self.error, self.retry_after) {
            (Error::Hang, _) => f.write_str(" hang"),
            (error, None) => write!(f, " get {}", super::table::name(&error)),
            (error, Some(hint)) => write!(f, " get {} with Retry-After {}", super::table::name(&error), Span(hint)),
        }?;
        match self.end() {
            Some(end) => write!(f, " from {} s to {} s", self.start.as_secs_f64(), end.as_secs_f64()),
            None if self.start.is_zero() => Ok(()),
            None => write!(f, " from {} s on", self.start.as_secs_f64()),
        }
    }
}
