//! What the client is told when the state machine has finished.

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderName, HeaderValue, StatusCode};
use undaunted::driver::CallState;
use undaunted::ledger::{Receipt, Refusal};
use undaunted::recovery::GaveUp;
use undaunted::{Kind, Outcome, Report};

use super::context::Call;
use super::exchange::Output;
use crate::proxy::ledger;
use crate::proxy::problem::Problem;
use crate::proxy::reply::{Broken, Reply, SHOULD_RETRY};
use crate::proxy::request::Repetition;
use crate::proxy::sdk::{Retries, is_retried_by_status};
use crate::proxy::stream::{error_document, error_event};

const OUTCOME: HeaderName = HeaderName::from_static("x-undaunted-outcome");
const REPLAYED: HeaderName = HeaderName::from_static("x-undaunted-replayed");
const STATUS: HeaderName = HeaderName::from_static("x-undaunted-status");
const WRITE: HeaderName = HeaderName::from_static("x-undaunted-write");

/// The index of the target whose answer, or whose error, the client gets.
pub(super) fn speaker(report: &Report) -> usize {
    let attempt = report.winning_attempt().or_else(|| report.leading_attempt()).or(report.attempts.last());
    attempt.map_or(0, |attempt| attempt.target_index)
}

/// The winner's reply, a stored one, the leading target's own error, or failing that one of ours. `None` if the
/// client has had its answer as it came.
pub(super) fn reply(call: &Call, report: &Report, output: Option<Output>, state: &CallState) -> Option<Reply> {
    let (write, dialect) = (state.write(), call.meaning.dialect);
    let replay = write.and_then(|write| write.replay());
    let mut reply = match (replay, output) {
        (Some(receipt), _) => ledger::reply(receipt),
        (None, Some(Output::Reply(reply))) => reply,
        // Until the head has gone, a failure can still have the status of one.
        (None, Some(Output::Disguised(mut headers, data))) => {
            let problem = problem(call, report, state);
            headers.remove(CONTENT_ENCODING);
            headers.remove(CONTENT_LENGTH);
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            let body = error_document(dialect, data.as_bytes(), &problem).to_string().into();
            Reply { status: problem.status, headers, body }
        }
        (None, None) if report.outcome == Outcome::Success => ledger::reply(&write.map(|_| Receipt::without_result())?),
        (None, None) => {
            let failure = report.leading_attempt().and_then(|attempt| attempt.failure.as_ref());
            let is_late = matches!(report.gave_up, Some(GaveUp::Deadline | GaveUp::CallerTimeout));
            let kind = failure.map(|failure| failure.kind).or(is_late.then_some(Kind::Timeout));
            call.inbound.host.as_ref().zip(kind).inspect(|(host, kind)| host.note_unanswered(*kind));
            let mut reply = problem(call, report, state).reply(dialect);
            reply.headers.remove(SHOULD_RETRY);
            reply
        }
    };
    // A silent target has had one try, and the SDK alone would have given it more.
    let is_left_to_client = call.meaning.repetition == Repetition::LeftToClient
        || (report.outcome == Outcome::Failure && report.gave_up == Some(GaveUp::CallerTimeout));
    if replay.is_some() {
        reply.headers.insert(REPLAYED, HeaderValue::from_static("true"));
    } else if report.outcome != Outcome::Success && (!is_left_to_client || call.inbound.caller.is_patient()) {
        mark_final(call, report, &mut reply);
    }
    if let Some(id) = report.write.as_ref().and_then(|write| write.id.parse().ok()) {
        reply.headers.insert(WRITE, id);
    }
    call.provenance(report.attempt_count(), speaker(report)).apply(&mut reply.headers);
    Some(reply)
}

/// Our own account of a failure, for when the target gave none.
fn problem(call: &Call, report: &Report, state: &CallState) -> Problem {
    let gate = state.recovery().plan().targets()[0].gate();
    let is_late = matches!(report.gave_up, Some(GaveUp::Deadline | GaveUp::CallerTimeout));
    let kind = match report.leading_attempt().and_then(|attempt| attempt.failure.as_ref()) {
        Some(failure) => failure.kind,
        None if is_late && report.retry_after.is_none() => Kind::Timeout,
        None if gate.is_some_and(|gate| gate.status(call.now()).paused_for.is_some()) => Kind::RateLimited,
        None => Kind::Overloaded,
    };
    let upstream = &call.route.upstreams[speaker(report)];
    let failed = Problem::failed(kind, format!("{} [{}{}]", report.summary(), upstream.origin, upstream.base_path()));
    let refused = state.write().and_then(|write| write.refusal()).map(|refusal| {
        let (status, code) = match refusal {
            Refusal::Conflict | Refusal::Reworded { .. } => (StatusCode::CONFLICT, "key_conflict"),
            Refusal::Unrecorded { .. } => (StatusCode::SERVICE_UNAVAILABLE, "unrecorded"),
            _ if report.attempts.is_empty() => (StatusCode::CONFLICT, "outcome_unknown"),
            _ => (failed.status, "outcome_unknown"),
        };
        Problem::new(status, code, refusal.to_string())
    });
    refused.unwrap_or(failed).about(report.write.clone())
}

/// Tells the SDK not to retry what we have retried, and when to come back if that is known.
fn mark_final(call: &Call, report: &Report, reply: &mut Reply) {
    reply.headers.insert(SHOULD_RETRY, HeaderValue::from_static("false"));
    if let Some(wait) = report.retry_after.or_else(|| report.leading_attempt()?.failure.as_ref()?.wait_hint) {
        let seconds = wait.as_secs().saturating_add((wait.subsec_nanos() > 0).into());
        reply.headers.entry(RETRY_AFTER).or_insert(seconds.into());
    }
    if report.outcome == Outcome::Unknown {
        reply.headers.insert(OUTCOME, HeaderValue::from_static("unknown"));
        // Nothing but the status keeps this client from sending the write again.
        if call.inbound.caller.retries == Retries::ByStatus && is_retried_by_status(reply.status) {
            reply.headers.insert(STATUS, reply.status.as_u16().into());
            reply.status = StatusCode::FAILED_DEPENDENCY;
        }
    }
}

/// How a body ends whose head has gone, given the `reply` that would otherwise have been sent.
pub(super) fn last_pieces(
    call: &Call,
    report: &Report,
    state: &CallState,
    reply: Option<Reply>,
) -> Vec<Result<Bytes, Broken>> {
    let Some(reply) = reply else { return Vec::new() };
    let Some(api) = call.meaning.api.filter(|_| call.responder.carries_events()) else { return vec![Err(Broken)] };
    let body = Bytes::from(reply.decoded().unwrap_or_default().into_owned());
    if reply.holds_events() {
        return vec![Ok(call.responder.pass(body))];
    }
    let mut problem = problem(call, report, state);
    if reply.status >= StatusCode::BAD_REQUEST {
        problem.status = reply.status;
    }
    let event = Ok(error_event(api, error_document(call.meaning.dialect, &body, &problem)));
    // The Vercel AI SDK's `textStream` skips error events, and throws only if the connection breaks.
    if call.inbound.caller.retries == Retries::ByStatus { vec![event, Err(Broken)] } else { vec![event] }
}
