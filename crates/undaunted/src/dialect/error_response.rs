//! Classifies a response whose status, or gRPC status, is an error.

use std::time::SystemTime;

use http::HeaderMap;

use super::hint::{self, header};
use super::rules::{self, Context, Evidence};
use crate::{Action, Delivery, Failure, Kind};

/// Classifies a response from an ordinary API, where a 2xx is a success whatever its body holds.
///
/// Only an error's body is read, so there is no need to wait for any other.
pub fn classify_http(status: u16, headers: &HeaderMap, body: &[u8], now: SystemTime) -> Option<Failure> {
    classify_status(status, headers, body, now, Context::default())
}

/// As [`classify_http`], with what `context` knows of the request.
pub(super) fn classify_status(
    status: u16,
    headers: &HeaderMap,
    body: &[u8],
    now: SystemTime,
    context: Context<'_>,
) -> Option<Failure> {
    let grpc = header(headers, "grpc-status").and_then(rules::grpc_name);
    let error_status = (status >= 400).then_some(status);
    let mut evidence = match (grpc, error_status) {
        (Some(name), _) => {
            let mut evidence = Evidence::from_text(&header(headers, "grpc-message").unwrap_or("").replace("%20", " "));
            (evidence.codes, evidence.is_rpc) = (vec![name.to_owned()], true);
            evidence
        }
        (None, Some(_)) => Evidence::from_body(body),
        (None, None) => return None,
    };
    evidence.add_headers(headers);
    // GitHub throttles with 403.
    if status == 403 && (headers.contains_key("retry-after") || hint::empty_buckets(headers).next().is_some()) {
        evidence.add_code("rate_limited");
    }

    let origin = hint::origin(headers, now);
    let stated = hint::from_headers(headers, origin).or(evidence.wait);
    let mut failure =
        rules::judge(&evidence, Context { status: error_status, wait: stated, ..context }).with_status(status);
    // A reset may be when the bucket is full, which is far later than when one request fits. So it comes last.
    if failure.wait_hint.is_none() && matches!(failure.kind, Kind::RateLimited | Kind::QuotaExhausted) {
        failure.wait_hint =
            hint::from_buckets(headers, origin).or_else(|| hint::from_buckets(&evidence.headers, origin));
    }
    // A message that is too large may be the reply, so that refusal is not among these.
    let grpc_refusal = [Kind::InvalidRequest, Kind::Auth, Kind::Permission, Kind::NotFound, Kind::RateLimited];
    if grpc.is_some() && grpc_refusal.contains(&failure.kind) {
        failure.delivery = Delivery::Refused;
    }
    Some(obey_headers(failure, headers))
}

fn obey_headers(failure: Failure, headers: &HeaderMap) -> Failure {
    let flag = |name| header(headers, name)?.to_ascii_lowercase().parse().ok();
    if let Some(retry) = flag("stripe-should-retry") {
        // No fallback can stand in for a payment.
        rules::obey(failure, retry, Action::Stop, "`stripe-should-retry`")
    } else if let Some(retry) = flag("x-should-retry") {
        rules::obey(failure, retry, Action::Switch, "`x-should-retry`")
    } else if header(headers, "grpc-retry-pushback-ms").is_some_and(|ms| ms.parse::<u64>().is_err()) {
        rules::obey(failure, false, Action::Switch, "`grpc-retry-pushback-ms`")
    } else {
        failure
    }
}
