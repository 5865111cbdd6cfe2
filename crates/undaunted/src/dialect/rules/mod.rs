//! From evidence to a failure: codes first, then the status, and prose last.

mod codes;
mod finish;
mod prose;
mod tool_error;

use std::time::Duration;

pub(super) use codes::grpc_name;
pub(super) use finish::{blocked_prompt, finish_reason, refusal};
pub(super) use tool_error::tool_error;

use super::evidence::Evidence;
use super::hint;
use crate::failure::{Action, Circumstance, Delivery, Failure, Kind};
use codes::Weight;

/// A throttle that lasts this long is a cap: no caller would sit it out.
const CAP_WAIT: Duration = Duration::from_secs(6 * 3600);

/// What a row of a table concludes.
#[derive(Debug, Clone, Copy)]
struct Verdict {
    kind: Kind,
    action: Action,
    circumstance: Option<Circumstance>,
    /// Even a 4xx does not show that nothing happened.
    in_doubt: bool,
}

const fn usual(kind: Kind) -> Verdict {
    Verdict { kind, action: kind.usual_action(), circumstance: None, in_doubt: false }
}

impl Verdict {
    const BAD_SAMPLE: Self = usual(Kind::ServerError).because(Circumstance::BadSample);
    const NO_SUCH_MODEL: Self = usual(Kind::NotFound).then(Action::Switch);
    const WRONG_REGION: Self = usual(Kind::Permission).then(Action::Switch);
    const LOCKED: Self = usual(Kind::Conflict).then(Action::Retry);
    /// An earlier request under the same idempotency key is running, and may yet take effect.
    const IN_FLIGHT: Self = Self { in_doubt: true, ..Self::LOCKED };

    const fn then(self, action: Action) -> Self {
        Self { action, ..self }
    }

    const fn because(self, circumstance: Circumstance) -> Self {
        Self { circumstance: Some(circumstance), ..self }
    }

    fn failure(self, reason: String) -> Failure {
        let failure = Failure::new(self.kind).with_action(self.action).with_reason(reason);
        Failure { circumstance: self.circumstance, ..failure }
    }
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
        _ => finish_reason(code).or_else(|| codes::find(code).map(|(verdict, _, reason)| verdict.failure(reason))),
    }
}

/// Classifies an error that has no status of its own, such as one that an SDK raises from a stream.
///
/// `error` is JSON, with or without its envelope, or plain text. An error that nothing recognises is
/// taken to be the server's, since it came after the request was accepted.
pub fn classify_error(error: &[u8]) -> Failure {
    judge(&Evidence::from_body(error), None, None)
}

/// Weighs the evidence. `status` is the response's, if that was an error; `wait` is what its headers ask.
pub(super) fn judge(evidence: &Evidence, status: Option<u16>, wait: Option<Duration>) -> Failure {
    let known: Vec<_> = evidence.codes.iter().filter_map(|code| codes::find(code)).collect();
    let by_code = |wanted| known.iter().find(|(_, weight, _)| *weight == wanted).map(|(v, _, why)| (*v, why.clone()));
    let by_status = || {
        let failure = Failure::from_status(status.or(evidence.status)?)?;
        Some((usual(failure.kind).then(failure.action), failure.reason.into_owned()))
    };
    let stated_wait = wait.or(evidence.wait);
    let wait = stated_wait.or_else(|| hint::from_text(&evidence.text));

    let (verdict, reason) = by_code(Weight::Final).unwrap_or_else(|| {
        let first = by_code(Weight::Family)
            .or_else(|| codes::json_rpc(evidence.rpc_code?, status))
            .or_else(by_status)
            .or_else(|| by_code(Weight::Vague));
        // A complaint about the parameters may quote them.
        let quotes_us = evidence.rpc_code.is_some_and(codes::json_rpc_was_refused);
        let refined = prose::refine(first.as_ref().map(|(verdict, _)| verdict.kind), evidence).filter(|_| !quotes_us);
        match (refined, first) {
            (Some((verdict, says)), Some((_, reason))) => (verdict, format!("{reason}, and the message {says}")),
            (Some((verdict, says)), None) => (verdict, format!("the message {says}")),
            (None, Some(first)) => first,
            (None, None) => (usual(Kind::ServerError), "an error with no known code".to_owned()),
        }
    });

    let mut failure = match verdict.kind {
        Kind::RateLimited if status == Some(413) || prose::asks_past_limit(&evidence.text) => {
            usual(Kind::ContextTooLong).failure(format!("{reason}, but this one request is over the limit"))
        }
        Kind::QuotaExhausted if status == Some(402) && stated_wait.is_some_and(|wait| wait < CAP_WAIT) => {
            usual(Kind::RateLimited).failure(format!("{reason}, with a time to come back"))
        }
        Kind::RateLimited if wait >= Some(CAP_WAIT) && !prose::refills(&evidence.text) => {
            usual(Kind::QuotaExhausted).failure(format!("{reason}, with a wait of many hours"))
        }
        Kind::Conflict if stated_wait.is_some() => verdict.then(Action::Retry).failure(reason),
        _ => verdict.failure(reason),
    };
    failure.wait_hint = if matches!(failure.action, Action::Retry | Action::Switch) { wait } else { stated_wait };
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

/// Lets the target's own word on retrying override ours. `otherwise` is what to do if it forbids one.
pub(super) fn obey(failure: Failure, retry: bool, otherwise: Action, source: &str) -> Failure {
    let (action, verb) = match (failure.action, retry) {
        (Action::Retry, false) if !failure.is(Circumstance::BadSample) => (otherwise, "forbids"),
        (Action::Stop, true) if failure.circumstance.is_none() => (Action::Retry, "asks for"),
        _ => return failure,
    };
    let reason = format!("{}; {source} {verb} a retry", failure.reason);
    failure.with_action(action).with_reason(reason)
}

/// Whether two codes differ only in case and punctuation, as `not-found` and `NOT_FOUND` do.
fn same_code(a: &str, b: &str) -> bool {
    let letters = |code| str::bytes(code).filter(u8::is_ascii_alphanumeric).map(|byte| byte.to_ascii_lowercase());
    letters(a).eq(letters(b))
}
