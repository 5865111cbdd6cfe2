//! From the report of a failed call to what its client is told.

use std::time::Instant;

use http::HeaderValue;
use http::header::RETRY_AFTER;
use undaunted::recovery::GaveUp;
use undaunted::{Kind, Outcome, Plan, Report};

use super::problem::Problem;
use super::reply::{Reply, SHOULD_RETRY};
use super::route::Route;

/// The index of the target whose answer, or whose error, the client gets.
pub(super) fn speaker(report: &Report) -> usize {
    let attempt = if report.outcome == Outcome::Success { report.attempts.last() } else { report.leading_attempt() };
    attempt.map_or(0, |attempt| attempt.target_index)
}

/// Our own account of a failure, for when the target gave none.
pub(super) fn problem(route: &Route, plan: &Plan, report: &Report) -> Problem {
    let is_paused = || plan.targets()[0].gate().is_some_and(|gate| gate.status(Instant::now()).paused_for.is_some());
    let kind = match report.leading_attempt().and_then(|attempt| attempt.failure.as_ref()) {
        Some(failure) => failure.kind,
        None if report.gave_up == Some(GaveUp::Deadline) && report.retry_after.is_none() => Kind::Timeout,
        None if is_paused() => Kind::RateLimited,
        None => Kind::Overloaded,
    };
    let upstream = &route.upstreams[speaker(report)];
    Problem::failed(kind, format!("{} [{}{}]", report.summary(), upstream.origin, upstream.base_path()))
}

/// Tells the SDK not to retry what we have retried, and when to come back if that is known.
pub(super) fn mark_final(reply: &mut Reply, report: &Report) {
    reply.headers.insert(SHOULD_RETRY, HeaderValue::from_static("false"));
    if let Some(wait) = report.retry_after.or_else(|| report.leading_attempt()?.failure.as_ref()?.wait_hint) {
        let seconds = wait.as_secs().saturating_add((wait.subsec_nanos() > 0).into());
        reply.headers.entry(RETRY_AFTER).or_insert(seconds.into());
    }
    if report.outcome == Outcome::Unknown {
        reply.headers.insert("x-undaunted-outcome", HeaderValue::from_static("unknown"));
    }
}
