//! From evidence to a failure: codes first, then the status, prose last, and a guess if none of them knows.

use std::time::Duration;

use serde::de::IgnoredAny;

use super::codes::{self, Weight};
use super::evidence::Evidence;
use super::verdict::{Verdict, usual};
use super::{blame, finish, limits, prose};
use crate::dialect::hint;
use crate::failure::{Action, Circumstance, Delivery, Failure, Kind};

/// A throttle that lasts this long is a cap: no caller would sit it out.
const CAP_WAIT: Duration = Duration::from_secs(6 * 3600);

/// A refusal that names a longer wait than this may only mean that a person's remedy takes that long to work.
const THROTTLE_WAIT: Duration = Duration::from_secs(60);

/// What is known of an error besides its body.
#[derive(Clone, Copy, Default)]
pub(crate) struct Context<'a> {
    /// The response's status, if that was an error.
    pub(crate) status: Option<u16>,
    /// The wait that its headers ask for.
    pub(crate) wait: Option<Duration>,
    /// It answers a request for a model to generate.
    pub(crate) is_generation: bool,
    /// The body of that request.
    pub(crate) request: Option<&'a [u8]>,
}

/// Classifies a bare error code, a gRPC or Google status name, an HTTP status or a finish reason.
///
/// Case and punctuation do not matter. `None` means a normal ending, or a code that is not known.
///
/// ```
/// use undaunted::{Kind, dialect::classify_code};
///
/// assert_eq!(classify_code("RESOURCE_EXHAUSTED").unwrap().kind, Kind::RateLimited);
/// assert_eq!(classify_code("tool_calls"), None);
/// ```
pub fn classify_code(code: &str) -> Option<Failure> {
    match code.parse() {
        Ok(status @ 400..600) => Failure::from_status(status),
        _ => finish::listed(code).or_else(|| codes::find(code).map(|(verdict, _, reason)| verdict.failure(reason))),
    }
}

/// Classifies an error that has no status of its own, such as one that an SDK raises from a stream.
///
/// `error` is JSON, with or without its envelope, or plain text. An error that nothing recognises is
/// taken to be the server's, since it came after the request was accepted.
pub fn classify_error(error: &[u8]) -> Failure {
    judge(&Evidence::from_body(error), Context::default())
}

pub(crate) fn judge(evidence: &Evidence, context: Context<'_>) -> Failure {
    let status = context.status;
    let stated_wait = context.wait.or(evidence.wait);
    let wait = stated_wait.or_else(|| hint::from_text(&evidence.text));
    let (verdict, reason, guessed) = weigh(evidence, context);

    let but = |verdict: Verdict, because: &str| verdict.failure(format!("{reason}, {because}"));
    let mut failure = match verdict.kind {
        Kind::RateLimited if status == Some(413) || limits::asks_past_limit(&evidence.text) => {
            but(usual(Kind::ContextTooLong), "but this one request is over the limit")
        }
        Kind::QuotaExhausted if status == Some(402) && stated_wait.is_some_and(|wait| wait < CAP_WAIT) => {
            but(usual(Kind::RateLimited), "with a time to come back")
        }
        Kind::RateLimited if wait >= Some(CAP_WAIT) && !prose::refills(&evidence.text) => {
            but(usual(Kind::QuotaExhausted), "with a wait of many hours")
        }
        Kind::ContextTooLong if limits::output_fills_window(&evidence.text) => {
            but(verdict.then(Action::Switch), "but the output limit alone fills the window")
        }
        Kind::Conflict if stated_wait.is_some() => verdict.then(Action::Retry).failure(reason),
        _ => Failure { guessed, ..verdict.failure(reason) },
    };
    let is_worth_waiting = failure.action == Action::Retry || (failure.action == Action::Switch && !failure.guessed);
    failure.wait_hint = if is_worth_waiting { wait } else { stated_wait };
    let began = verdict.in_doubt || matches!(verdict.kind, Kind::Timeout | Kind::ServerError | Kind::Other);
    if let Some(plain) = status.and_then(Failure::from_status).filter(|_| !began) {
        failure.delivery = plain.delivery;
    } else if status.is_none() && evidence.rpc_code.is_some_and(codes::json_rpc_was_refused) {
        failure.delivery = Delivery::Refused;
    }
    match evidence.retryable {
        Some(retry) => obey(failure, retry, Action::Switch, "its `retryable` field"),
        None => failure,
    }
}

/// The verdict, the reason for it, and whether it is only a guess.
fn weigh(evidence: &Evidence, context: Context<'_>) -> (Verdict, String, bool) {
    let known: Vec<_> = evidence.codes.iter().filter_map(|code| codes::find(code)).collect();
    let by_code = |wanted| known.iter().find(|(_, weight, _)| *weight == wanted).map(|(v, _, why)| (*v, why.clone()));
    if let Some((verdict, reason)) = by_code(Weight::Final) {
        let is_borrowed = verdict.kind == Kind::QuotaExhausted && prose::is_only_a_throttle(&evidence.text);
        return match is_borrowed {
            true => {
                (usual(Kind::RateLimited), format!("{reason}, but the message names a limit that soon refills"), false)
            }
            false => (verdict, reason, false),
        };
    }

    let specific = by_code(Weight::Family).or_else(|| codes::json_rpc(evidence.rpc_code?, context.status));
    let is_vague = specific.is_none();
    let first = specific.or_else(|| by_status(evidence, context.status)).or_else(|| by_code(Weight::Vague));
    // A complaint about the parameters may quote them.
    let quotes_us = evidence.rpc_code.is_some_and(codes::json_rpc_was_refused);
    let refined = prose::refine(first.as_ref().map(|(verdict, _)| verdict.kind), evidence).filter(|_| !quotes_us);
    match (refined, first) {
        (Some((verdict, says)), Some((_, reason))) => (verdict, format!("{reason}, and the message {says}"), false),
        (Some((verdict, says)), None) => (verdict, format!("the message {says}"), false),
        (None, Some((verdict, reason))) if is_vague => doubt(verdict, reason, evidence, context),
        (None, Some((verdict, reason))) => (verdict, reason, false),
        (None, None) => (usual(Kind::ServerError), "an error with no known code".to_owned(), true),
    }
}

fn by_status(evidence: &Evidence, status: Option<u16>) -> Option<(Verdict, String)> {
    // A gateway may answer a provider's throttle with a 500 of its own.
    let wraps_a_throttle = matches!(status, Some(500 | 502)) && evidence.status == Some(429);
    let failure = Failure::from_status(status.filter(|_| !wraps_a_throttle).or(evidence.status)?)?;
    Some((usual(failure.kind).then(failure.action), failure.reason.into_owned()))
}

/// Decides a refusal of which only the status, or a catch-all code, is known.
///
/// Ending the call beside a healthy fallback costs a run, and asking that fallback in vain costs one request.
fn doubt(verdict: Verdict, reason: String, evidence: &Evidence, context: Context<'_>) -> (Verdict, String, bool) {
    let may_be_the_targets_fault = match verdict.kind {
        _ if verdict.action != Action::Stop || evidence.is_rpc || evidence.rpc_code.is_some() => false,
        Kind::InvalidRequest | Kind::Permission => {
            context.is_generation
                || evidence.says_something()
                || evidence.codes.iter().any(|code| codes::find(code).is_none())
        }
        // At an ordinary API, these are about the thing that was asked for.
        Kind::NotFound | Kind::Conflict | Kind::Other => context.is_generation,
        _ => false,
    };
    let was_whole = || context.request.is_none_or(|request| serde_json::from_slice::<IgnoredAny>(request).is_ok());
    if context.is_generation && blame::says_not_json(&evidence.text) && was_whole() {
        (usual(Kind::ServerError), format!("{reason}, and the message says that a whole request is not JSON"), false)
    } else if !may_be_the_targets_fault || blame::blames_the_request(evidence) {
        (verdict, reason, false)
    } else if hint::from_text(&evidence.text).is_some_and(|wait| wait <= THROTTLE_WAIT) {
        (usual(Kind::RateLimited), format!("{reason}, and the message gives a time to come back"), false)
    } else {
        (verdict.then(Action::Switch), reason, true)
    }
}

/// Lets the target's own word on retrying override ours. `otherwise` is what to do if it forbids one.
pub(crate) fn obey(failure: Failure, retry: bool, otherwise: Action, source: &str) -> Failure {
    let (action, verb) = match (failure.action, retry) {
        (Action::Retry, false) if !failure.is(Circumstance::BadSample) => (otherwise, "forbids"),
        (Action::Switch, false) if failure.guessed && otherwise == Action::Stop => (otherwise, "forbids"),
        (Action::Switch, true) if failure.guessed => (Action::Retry, "asks for"),
        (Action::Stop, true) if failure.circumstance.is_none() => (Action::Retry, "asks for"),
        _ => return failure,
    };
    let reason = format!("{}; {source} {verb} a retry", failure.reason);
    Failure { guessed: false, ..failure.with_action(action).with_reason(reason) }
}
