//! How long the target asked us to wait.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use http::HeaderMap;
use regex_lite::Regex;
use serde_json::{Map, Value};

/// Numbers above these are points in time, in seconds and in milliseconds since 1970.
const EPOCH_SECONDS: f64 = 1e9;
const EPOCH_MILLIS: f64 = 1e12;

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

/// The moment that absolute times count from: the server's own, since clocks differ.
pub(super) fn origin(headers: &HeaderMap, now: SystemTime) -> SystemTime {
    header(headers, "date").and_then(|date| httpdate::parse_http_date(date).ok()).unwrap_or(now)
}

/// A wait that a header states outright.
pub(super) fn from_headers(headers: &HeaderMap, origin: SystemTime) -> Option<Duration> {
    ["retry-after-ms", "x-ms-retry-after-ms", "x-amz-retry-after", "grpc-retry-pushback-ms"]
        .iter()
        .find_map(|name| seconds(number(header(headers, name)?)? / 1e3).filter(|wait| !wait.is_zero()))
        .or_else(|| {
            let value = header(headers, "retry-after")?;
            number(value).map_or_else(|| until_date(value, origin), seconds)
        })
}

/// A wait that a field of the error states, such as Google's `RetryInfo`.
pub(super) fn from_fields(fields: &Map<String, Value>) -> Option<Duration> {
    let in_unit = |key: &str, per_second: f64| match fields.get(key)? {
        Value::String(text) => number(text).map_or_else(|| span(text), |count| seconds(count / per_second)),
        Value::Object(parts) => {
            let part = |key| parts.get(key).and_then(|part| part.as_f64().or_else(|| number(part.as_str()?)));
            seconds(part("seconds").unwrap_or(0.0) + part("nanos").unwrap_or(0.0) / 1e9)
        }
        count => seconds(count.as_f64()? / per_second),
    };
    let in_seconds =
        ["retryDelay", "retry_delay", "retry_after", "retryAfter", "retry_after_seconds", "resets_in_seconds"];
    let in_millis = ["retry_after_ms", "retryAfterMs"];
    in_millis.iter().find_map(|key| in_unit(key, 1e3)).or_else(|| in_seconds.iter().find_map(|key| in_unit(key, 1.0)))
}

/// The names of the `…remaining…` headers whose rate-limit bucket is empty.
pub(super) fn empty_buckets(headers: &HeaderMap) -> impl Iterator<Item = &str> {
    headers
        .iter()
        .filter(|(_, value)| value.as_bytes().trim_ascii() == b"0")
        .map(|(name, _)| name.as_str())
        .filter(|name| around_remaining(name).is_some())
}

/// What stands before and after `remaining` in the name of a rate-limit header.
pub(super) fn around_remaining(name: &str) -> Option<(&str, &str)> {
    // This is asked of every header of every response, and most names are too short.
    let is_limit =
        name.len() >= "ratelimit-remaining".len() && (name.contains("ratelimit") || name.contains("rate-limit"));
    is_limit.then(|| name.split_once("remaining"))?
}

/// When the last empty bucket refills. The others' resets are routine, and say nothing.
pub(super) fn from_buckets(headers: &HeaderMap, origin: SystemTime) -> Option<Duration> {
    empty_buckets(headers).filter_map(|name| reset(header(headers, &name.replace("remaining", "reset"))?, origin)).max()
}

/// A wait in a lower-case message, as in "try again in 7m12s" or "retry after 20 seconds".
pub(super) fn from_text(text: &str) -> Option<Duration> {
    static WAIT: LazyLock<Regex> = LazyLock::new(|| {
        let lead = r"(?:(?:again|retry|resets?|available) (?:in|after)|wait(?: for)?):? (?:about |at least |~)?";
        let unit = "milliseconds?|ms|seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h|days?|d";
        Regex::new(&format!(r"{lead}((?: ?\d+(?:\.\d+)? ?(?:{unit}))+)\b")).expect("the pattern is valid")
    });
    span(WAIT.captures(text)?.get(1)?.as_str().trim())
}

/// How far off a reset is, be it given as a duration or as a point in time.
pub(super) fn reset(value: &str, origin: SystemTime) -> Option<Duration> {
    let since_epoch = |count| Some(until(SystemTime::UNIX_EPOCH.checked_add(seconds(count)?)?, origin));
    match number(value) {
        Some(count) if count > EPOCH_MILLIS => since_epoch(count / 1e3),
        Some(count) if count > EPOCH_SECONDS => since_epoch(count),
        Some(count) => seconds(count),
        None => span(value).or_else(|| until_date(value, origin)),
    }
}

fn until_date(date: &str, origin: SystemTime) -> Option<Duration> {
    let rfc_3339 =
        || SystemTime::UNIX_EPOCH.checked_add(date.parse::<jiff::Timestamp>().ok()?.as_duration().try_into().ok()?);
    Some(until(httpdate::parse_http_date(date).ok().or_else(rfc_3339)?, origin))
}

fn until(time: SystemTime, origin: SystemTime) -> Duration {
    time.duration_since(origin).unwrap_or_default()
}

/// Digits with an optional fraction: no sign, exponent or `inf`.
fn number(text: &str) -> Option<f64> {
    text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.').then(|| text.parse().ok())?
}

fn seconds(count: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(count).ok()
}

fn span(text: &str) -> Option<Duration> {
    let span: jiff::Span = text.parse().ok()?;
    span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}
