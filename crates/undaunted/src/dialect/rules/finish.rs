//! Why a model stopped, where that is not simply because it had finished.

use super::pattern::{Pattern, same_code};
use super::verdict::{Verdict, usual};
use crate::failure::{Action, Circumstance, Failure, Kind};

const TRUNCATED: Verdict = usual(Kind::OutputTruncated).because(Circumstance::Answered);
const BLOCKED: Verdict = usual(Kind::ContentBlocked).because(Circumstance::Answered);

#[rustfmt::skip]
const REASONS: &[(Verdict, &[&str])] = &[
    (TRUNCATED, &[
        "length", "max_tokens", "max_output_tokens", "max_messages", "reasoning_deadline_exceeded", "CONTINUATION",
        "ERROR_LIMIT",
    ]),
    // The window is full, so only a shorter input makes room.
    (TRUNCATED.then(Action::Compact), &["model_context_window_exceeded", "model_length"]),
    (BLOCKED, &[
        "content_filter", "refusal", "SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII",
        "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "MODEL_ARMOR", "JAILBREAK", "ESCALATION",
        "guardrail_intervened", "content_filtered", "ERROR_TOXIC", "sensitive", "PUP_LIMITED_DISABLED",
    ]),
    (Verdict::BAD_SAMPLE, &[
        "MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL", "schema_enforcement_failed",
        "malformed_model_output", "malformed_tool_use",
    ]),
    (usual(Kind::InvalidRequest).because(Circumstance::Answered), &["MISSING_THOUGHT_SIGNATURE"]),
    (usual(Kind::ServerError), &["error", "network_error", "abort"]),
    (usual(Kind::Timeout), &["server_timeout"]),
    (usual(Kind::Overloaded), &["insufficient_system_resource"]),
];

/// What the words of a reason that no table lists may show. The first that matches counts.
static WORDS: [(Verdict, Pattern); 5] = [
    (BLOCKED, Pattern::any_of(&["filter|safety|moderat|guardrail|blocked|refus|policy"])),
    (usual(Kind::Overloaded), Pattern::any_of(&["overload|capacity|unavailable|rate.?limit"])),
    (usual(Kind::Timeout), Pattern::any_of(&["time(d.?)?out"])),
    (
        usual(Kind::ServerError),
        Pattern::any_of(&[
            "abort|cancel|error|fail|exception|interrupt|disconnect|preempt|shut.?down|crash|kill|evict",
        ]),
    ),
    (TRUNCATED, Pattern::any_of(&["length|truncat|token.?limit|max.*tokens"])),
];

#[rustfmt::skip]
const NORMAL: &[&str] = &[
    "", "stop", "end_turn", "tool_calls", "tool_use", "tool_call", "function_call", "eos", "eos_token", "end",
    "complete", "completed", "finished", "null", "FINISH_REASON_UNSPECIFIED",
];

/// Normal endings after which there need be nothing to show.
const WITHOUT_OUTPUT: &[&str] = &["stop_sequence", "pause_turn", "compaction", "steered", "load", "unload"];

const NAMED: &str = "finish reason `";
const MAX_NAME: usize = 40;

/// The failure that a finish reason reports, if any.
pub(crate) fn finish_reason(reason: &str) -> Option<Failure> {
    if is_normal(reason) {
        return None;
    }
    listed(reason).or_else(|| {
        let words = reason.get(..MAX_NAME).unwrap_or(reason).to_ascii_lowercase();
        WORDS.iter().find(|(_, pattern)| pattern.is_in(&words)).map(|(verdict, _)| verdict.failure(name(reason)))
    })
}

/// A note for the report, if the reason is neither a normal one nor a failure.
pub(crate) fn unknown_finish_reason(reason: &str) -> Option<Failure> {
    let remark = || usual(Kind::Other).because(Circumstance::Answered).failure(name(reason)).as_guess();
    (!is_normal(reason) && finish_reason(reason).is_none()).then(remark)
}

pub(crate) fn explains_emptiness(reason: &str) -> bool {
    WITHOUT_OUTPUT.contains(&reason)
}

/// As [`finish_reason`], from the table alone.
pub(super) fn listed(reason: &str) -> Option<Failure> {
    REASONS
        .iter()
        .find_map(|(verdict, names)| Some(verdict.failure(name(names.iter().find(|name| same_code(name, reason))?))))
}

/// The finish reason from which this module made a failure.
pub(super) fn named_in(failure: &Failure) -> Option<&str> {
    failure.reason.strip_prefix(NAMED)?.strip_suffix('`')
}

fn is_normal(reason: &str) -> bool {
    NORMAL.iter().chain(WITHOUT_OUTPUT).any(|normal| normal.eq_ignore_ascii_case(reason))
}

/// A failure is logged, so it quotes only what is plainly a name.
fn name(reason: &str) -> String {
    let is_plain =
        reason.len() <= MAX_NAME && reason.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_-".contains(&byte));
    format!("{NAMED}{}`", if is_plain { reason } else { "…" })
}

pub(crate) fn blocked_prompt() -> Failure {
    BLOCKED.failure("the prompt was blocked".to_owned())
}

pub(crate) fn refusal() -> Failure {
    BLOCKED.failure("the model refused".to_owned())
}
