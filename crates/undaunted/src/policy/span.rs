//! Durations as people write them.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// A duration written with its unit, such as `200ms`, `1.5s` or `10m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

/// A [`Span`], or `none` for no limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limit(pub Option<Duration>);

/// When a silent attempt gets a second beside it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum HedgeAfter {
    /// When it is overdue by what the target's answers usually take. It is written `auto`.
    Auto,
    /// After this long.
    Fixed(Duration),
    /// Never. It is written `none`.
    Never,
}

/// Text that is not a duration.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SpanError(String);

impl FromStr for Span {
    type Err = SpanError;

    fn from_str(text: &str) -> Result<Self, SpanError> {
        let text = text.trim();
        humantime::parse_duration(text).map(Self).map_err(|cause| {
            SpanError(if text.starts_with('-') {
                format!("the duration `{text}` is negative")
            } else if text.parse::<f64>().is_ok_and(f64::is_finite) {
                format!("the duration `{text}` has no unit: write \"{text}s\" or \"{text}ms\"")
            } else {
                format!("`{text}` is not a duration such as \"200ms\" or \"10m\": {cause}")
            })
        })
    }
}

impl FromStr for Limit {
    type Err = SpanError;

    fn from_str(text: &str) -> Result<Self, SpanError> {
        if text.trim() == "none" { Ok(Self(None)) } else { text.parse().map(|Span(span)| Self(Some(span))) }
    }
}

impl FromStr for HedgeAfter {
    type Err = SpanError;

    fn from_str(text: &str) -> Result<Self, SpanError> {
        if text.trim() == "auto" {
            return Ok(Self::Auto);
        }
        let limit = text.parse().map_err(|SpanError(problem)| SpanError(format!("{problem}; or write auto or none")));
        limit.map(|Limit(after)| after.into())
    }
}

impl fmt::Display for HedgeAfter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Auto => f.pad("auto"),
            Self::Fixed(after) => Span(after).fmt(f),
            Self::Never => f.pad("none"),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&humantime::format_duration(self.0).to_string())
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(span) => Span(span).fmt(f),
            None => f.pad("none"),
        }
    }
}

impl Span {
    /// Cut to what is worth showing a person: milliseconds, or seconds from a minute on.
    pub fn rounded(duration: Duration) -> Self {
        Self(match duration.as_secs() {
            ..60 => Duration::from_millis(duration.as_millis() as u64),
            seconds => Duration::from_secs(seconds),
        })
    }
}

impl From<Duration> for Span {
    fn from(duration: Duration) -> Self {
        Self(duration)
    }
}

impl From<Duration> for Limit {
    fn from(duration: Duration) -> Self {
        Self(Some(duration))
    }
}

impl From<Option<Duration>> for Limit {
    fn from(duration: Option<Duration>) -> Self {
        Self(duration)
    }
}

impl From<Duration> for HedgeAfter {
    fn from(after: Duration) -> Self {
        Self::Fixed(after)
    }
}

impl From<Option<Duration>> for HedgeAfter {
    fn from(after: Option<Duration>) -> Self {
        after.map_or(Self::Never, Self::Fixed)
    }
}

/// Takes numbers as text too, so that `5` is told it has no unit rather than the wrong type.
struct Text;

impl de::Visitor<'_> for Text {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a duration such as \"200ms\" or \"10m\"")
    }

    fn visit_str<E>(self, text: &str) -> Result<String, E> {
        Ok(text.to_owned())
    }

    fn visit_i64<E>(self, number: i64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_u64<E>(self, number: u64) -> Result<String, E> {
        Ok(number.to_string())
    }

    fn visit_f64<E>(self, number: f64) -> Result<String, E> {
        Ok(number.to_string())
    }
}

macro_rules! serde_as_text {
    ($($type:ty),*) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(Text)?.parse().map_err(de::Error::custom)
            }
        }
    )*};
}

serde_as_text!(Span, Limit, HedgeAfter);
