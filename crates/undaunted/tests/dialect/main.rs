//! Classification, streams and compaction.

mod answers;
mod chain;
mod compaction;
mod errors;
mod generation;
mod hints;
mod holding;
mod properties;
mod protocols;
mod rate_limits;
mod requests;
mod streams;
mod user_rules;

use std::time::{Duration, SystemTime};

use http::{HeaderMap, HeaderName};
use serde_json::{Value, json};
use undaunted::Failure;
use undaunted::dialect::classify;

/// Tue, 01 Jan 2030 00:00:00 GMT.
const NOW: u64 = 1_893_456_000;

fn now() -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(NOW)
}

fn headers(pairs: &[(&str, &str)]) -> HeaderMap {
    pairs.iter().map(|(name, value)| (HeaderName::try_from(*name).unwrap(), value.parse().unwrap())).collect()
}

fn response(status: u16, pairs: &[(&str, &str)], body: impl ToString) -> Option<Failure> {
    classify(status, &headers(pairs), body.to_string().as_bytes(), now())
}

fn saying(message: &str) -> Value {
    json!({"error": {"message": message}})
}

/// The kind and action as `kind/action`, or `ok`.
fn verdict(failure: Option<Failure>) -> String {
    failure.map_or("ok".to_owned(), |failure| format!("{}/{}", failure.kind, failure.action))
}

#[track_caller]
fn check(status: u16, body: impl ToString, expected: &str) {
    let body = body.to_string();
    let failure = response(status, &[], &body);
    assert_eq!(verdict(failure.clone()), expected, "{status} {body}\n{failure:?}");
}
