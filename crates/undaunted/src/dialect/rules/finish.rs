//! Why a model stopped, where that is not simply because it had finished.

use super::{Verdict, same_code, usual};
use crate::failure::{Action, Circumstance, Failure, Kind};

const TRUNCATED: Verdict = usual(Kind::OutputTruncated).because(Circumstance::Answered);
const BLOCKED: Verdict = usual(Kind::ContentBlocked).because(Circumstance::Answered);

#[rustfmt::skip]
const REASONS: &[(Verdict, &[&str])] = &[
    (TRUNCATED, &[
        "length", "max_tokens", "max_output_tokens", "max_messages", "reasoning_deadline_exceeded", "CONTINUATION",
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
    (usual(Kind::ServerError), &["error", "network_error"]),
    (usual(Kind::Overloaded), &["insufficient_system_resource"]),
];

/// The failure that a finish reason reports, if any.
pub(in crate::dialect) fn finish_reason(reason: &str) -> Option<Failure> {
    // Nearly every answer ends in one of these, and is spared the table.
    if matches!(reason, "" | "stop" | "STOP" | "end_turn" | "tool_calls" | "tool_use") {
        return None;
    }
    REASONS.iter().find_map(|(verdict, names)| {
        let name = names.iter().find(|name| same_code(name, reason))?;
        Some(verdict.failure(format!("finish reason `{name}`")))
    })
}

pub(in crate::dialect) fn blocked_prompt() -> Failure {
    BLOCKED.failure("the prompt was blocked".to_owned())
}

pub(in crate::dialect) fn refusal() -> Failure {
    BLOCKED.failure("the model refused".to_owned())
}
