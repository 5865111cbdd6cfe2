//! Error codes. A provider's new code is one more name in a row here.

use super::pattern::same_code;
use super::verdict::{Verdict, usual};
use crate::failure::Action::Stop;
use crate::failure::Kind::*;

/// How much a code proves.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Weight {
    /// It settles the matter.
    Final,
    /// It outranks the status, but covers cases that only the message tells apart.
    Family,
    /// Providers put it on all sorts of errors, so it counts only where there is no status.
    Vague,
}

type Row = (Verdict, &'static [&'static str]);

#[rustfmt::skip]
const FINAL: &[Row] = &[
    (usual(QuotaExhausted), &[
        "insufficient_quota", "credit_balance_exhausted", "billing_hard_limit_reached", "billing_not_active",
        "usage_limit_reached", "usage_not_included", "billing_error", "enforced_spend_limit_reached",
        "contract_spend_limit_reached", "organization_spend_limit_exceeded", "project_spend_limit_exceeded",
        "BILLING_DISABLED", "dailyLimitExceeded", "ServiceQuotaExceededException", "payment_required",
        "insufficient_credits", "insufficient_balance", "budget_exceeded", "exceeded_current_quota_error",
        "api_key_spend_limit_exceeded", "Arrearage", "blocked_api_access", "insufficient_user_quota",
        "terminal_quota_exhausted",
    ]),
    (usual(RateLimited), &["slow_down", "ramp_limit_exceeded", "in_flight_budget_exhausted"]),
    (usual(ContextTooLong), &[
        "context_length_exceeded", "context_window_exceeded", "model_max_prompt_tokens_exceeded",
        "exceed_context_size_error", "request_too_large", "payload_too_large", "tokens_limit_reached",
        "max_tokens_per_request", "prompt_too_long", "context_exceeded", "RequestEntityTooLargeException",
    ]),
    (usual(Overloaded), &[
        "overloaded_error", "overloaded", "server_is_overloaded", "engine_overloaded", "engine_overloaded_error",
        "provider_overloaded", "service_tier_capacity_exceeded", "capacity_exceeded", "queue_exceeded", "NoCapacity",
        "MODEL_CAPACITY_EXHAUSTED", "ModelNotReadyException", "ServiceUnavailableException",
    ]),
    (usual(Timeout), &["ModelTimeoutException", "RequestTimeoutException", "timeout_error", "vector_store_timeout"]),
    (usual(OutputTruncated), &["max_tokens_exceeded"]),
    (usual(NotFound), &["resource_missing"]),
    (usual(ServerError), &["ModelErrorException", "ModelStreamErrorException"]),
    (Verdict::BAD_SAMPLE, &["tool_use_failed", "json_validate_failed", "output_parse_failed"]),
    (Verdict::NO_SUCH_MODEL, &[
        "model_not_found", "DeploymentNotFound", "unknown_model", "invalid_model", "model_decommissioned",
        "model_not_available", "model_not_supported",
    ]),
    (usual(ContentBlocked), &[
        "content_filter", "content_policy_violation", "ResponsibleAIPolicyViolation", "moderation_blocked",
        "image_content_policy_violation", "misalignment_policy_violation", "bio_policy", "cyber_policy",
        "data_inspection_failed", "refusal", "PROHIBITED_CONTENT", "sensitive_words_detected",
    ]),
    (usual(Auth), &[
        "invalid_api_key", "API_KEY_INVALID", "API_KEY_EXPIRED", "ACCESS_TOKEN_EXPIRED", "invalid_token",
        "invalid_auth", "not_authed", "token_expired", "token_revoked", "invalid_grant", "invalid_client",
        "UnrecognizedClientException", "ExpiredTokenException", "InvalidSignatureException",
        "IncompleteSignatureException", "MissingAuthenticationTokenException", "InvalidClientTokenId",
    ]),
    (usual(Permission), &["insufficient_scope", "missing_scope", "insufficient_permissions", "SERVICE_DISABLED"]),
    (Verdict::SHUT_OUT, &["unsupported_country_region_territory", "data_residency_mismatch", "cf-mitigated"]),
    (Verdict::LOCKED, &["lock_timeout", "conversation_locked", "concurrent_membership_change"]),
    (Verdict::IN_FLIGHT, &["idempotency_key_in_use"]),
    (usual(InvalidRequest), &[
        "card_error", "card_declined", "unsupported_parameter", "unsupported_value", "unknown_parameter",
        "invalid_image", "invalid_image_format", "invalid_base64_image", "invalid_image_url", "invalid_image_mode",
        "image_too_large", "image_too_small", "image_parse_error", "image_file_too_large", "empty_image_file",
        "unsupported_image_media_type", "failed_to_download_image", "image_file_not_found",
        "unsupported_image_format", "image_not_found", "image_download_failed",
    ]),
];

#[rustfmt::skip]
const FAMILY: &[Row] = &[
    (usual(RateLimited), &[
        "rate_limit_exceeded", "rate_limit_error", "rate_limited", "rate_limit", "RateLimitReached",
        "userRateLimitExceeded", "too_many_requests", "RESOURCE_EXHAUSTED", "Throttling", "ThrottlingException",
        "THROTTLED", "TooManyRequestsException", "RequestLimitExceeded", "ProvisionedThroughputExceededException",
    ]),
    (usual(Auth), &["authentication_error", "UNAUTHENTICATED"]),
    (usual(Timeout), &["DEADLINE_EXCEEDED"]),
    (Verdict::LOCKED, &["ABORTED"]),
    (usual(Conflict), &["idempotency_error", "ALREADY_EXISTS"]),
    (usual(ServerError).then(Stop), &["DATA_LOSS"]),
];

#[rustfmt::skip]
const VAGUE: &[Row] = &[
    (usual(InvalidRequest), &[
        "invalid_request_error", "invalid_request", "invalid_prompt", "bad_request", "BadRequestError",
        "ValidationException", "validation_error", "INVALID_ARGUMENT", "FAILED_PRECONDITION", "OUT_OF_RANGE",
        "GRAPHQL_PARSE_FAILED", "GRAPHQL_VALIDATION_FAILED", "BAD_USER_INPUT", "unprocessable",
    ]),
    (usual(Auth), &["authentication", "unauthorized"]),
    (usual(Permission), &["permission_error", "PERMISSION_DENIED", "AccessDeniedException", "FORBIDDEN"]),
    (usual(NotFound), &["not_found_error", "NOT_FOUND", "ResourceNotFoundException", "UNIMPLEMENTED"]),
    (usual(Overloaded), &[
        "UNAVAILABLE", "unavailable_error", "service_unavailable", "service_unavailable_error", "provider_unavailable",
    ]),
    (usual(Timeout), &["timeout", "request_timeout", "gateway_timeout"]),
    (usual(ServerError), &[
        "server_error", "api_error", "internal_error", "internal_server_error", "InternalServerException", "INTERNAL",
        "UNKNOWN",
    ]),
    (usual(QuotaExhausted), &["quota_exceeded"]),
    (usual(Other), &["CANCELLED"]),
];

/// What a code means, how much that counts, and the reason to give.
pub(super) fn find(code: &str) -> Option<(Verdict, Weight, String)> {
    [(FINAL, Weight::Final), (FAMILY, Weight::Family), (VAGUE, Weight::Vague)].into_iter().find_map(|(rows, weight)| {
        rows.iter().find_map(|(verdict, names)| {
            let name = names.iter().find(|name| same_code(name, code))?;
            Some((*verdict, weight, format!("code `{name}`")))
        })
    })
}

/// The name of a gRPC status; `None` for success.
pub(crate) fn grpc_name(status: &str) -> Option<&'static str> {
    #[rustfmt::skip]
    const NAMES: [&str; 16] = [
        "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
        "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED",
        "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
    ];
    let index = status.parse().unwrap_or(usize::MAX).checked_sub(1)?;
    Some(NAMES.get(index).unwrap_or(&"UNKNOWN"))
}

/// What a JSON-RPC error code means, unless an HTTP status says more.
pub(super) fn json_rpc(code: i64, status: Option<u16>) -> Option<(Verdict, String)> {
    let verdict = match (code, status) {
        (-32601, _) | (-32002, None) => usual(NotFound),
        // MCP's sign of an expired session. A new one mends it, as a new connection would.
        (_, Some(404)) => usual(Network),
        (_, Some(_)) => return None,
        (-32001, _) => usual(Timeout),
        (-32042, _) => usual(Permission),
        _ if json_rpc_was_refused(code) => usual(InvalidRequest),
        (-32768..=-32000, _) => usual(ServerError),
        // The application's own code, which promises nothing.
        _ => usual(Other),
    };
    let status = status.map(|status| format!(" under status {status}")).unwrap_or_default();
    Some((verdict, format!("JSON-RPC code {code}{status}")))
}

/// Whether the code is one given before the method runs.
pub(super) fn json_rpc_was_refused(code: i64) -> bool {
    matches!(code, -32700 | -32602..=-32600 | -32022..=-32020)
}
