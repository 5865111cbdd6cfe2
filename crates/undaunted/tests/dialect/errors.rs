use serde_json::json;
use undaunted::Delivery;
use undaunted::dialect::{classify_code, classify_error};
use undaunted::failure::Circumstance;

use crate::{check, response, saying, verdict};

#[track_caller]
fn check_messages(status: u16, expected: &str, messages: &[&str]) {
    messages.iter().for_each(|message| check(status, saying(message), expected));
}

#[test]
fn a_bare_status_is_enough() {
    for (status, expected) in [
        (204, "ok"),
        (304, "ok"),
        (400, "invalid_request/stop"),
        (401, "auth/stop"),
        (402, "quota_exhausted/switch"),
        (403, "permission/stop"),
        (404, "not_found/stop"),
        (408, "timeout/retry"),
        (409, "conflict/stop"),
        (413, "context_too_long/compact"),
        (422, "invalid_request/stop"),
        (429, "rate_limited/retry"),
        (500, "server_error/retry"),
        (503, "overloaded/retry"),
        (522, "timeout/retry"),
        (529, "overloaded/retry"),
    ] {
        check(status, "", expected);
    }
}

#[test]
fn a_code_outranks_the_status_and_the_message() {
    let coded = |key: &str, code: &str| json!({"error": {key: code, "message": "Rate limit reached, per minute."}});
    check(429, coded("type", "insufficient_quota"), "quota_exhausted/switch");
    check(429, coded("code", "project_spend_limit_exceeded"), "quota_exhausted/switch");
    check(500, coded("type", "exceed_context_size_error"), "context_too_long/compact");
    check(400, coded("code", "DeploymentNotFound"), "not_found/switch");
    check(400, json!({"__type": "com.amazon.coral#ThrottlingException"}), "rate_limited/retry");
    let detailed = |code| json!({"error": {"type": "rate_limit_error", "details": {"error_code": code}}});
    check(429, detailed("contract_spend_limit_reached"), "quota_exhausted/switch");
    check(429, detailed("ramp_limit_exceeded"), "rate_limited/retry");
}

#[test]
fn a_catch_all_code_yields_to_the_status() {
    let body = json!({"error": {"type": "invalid_request_error", "code": "invalid_request_error", "message": "No."}});
    check(401, &body, "auth/stop");
    check(402, &body, "quota_exhausted/switch");
    check(503, &body, "overloaded/retry");
}

#[test]
fn a_code_that_no_table_lists_is_read_as_words() {
    check(429, json!({"error": {"code": "team_spend_limit_hit"}}), "quota_exhausted/switch");
    check(429, json!({"error": {"code": "requests_per_day"}}), "quota_exhausted/switch");
}

#[test]
fn overflow_is_recognised_in_many_wordings() {
    check_messages(
        400,
        "context_too_long/compact",
        &[
            "input length and `max_tokens` exceed context limit: 190000 + 20000 > 200000",
            "The input exceeds this model's context window.",
            "Input is too long for the chosen model.",
            "The maximum prompt length is 8000, and you sent 9000 tokens.",
            "Prompt of 40000 tokens is too large for model with 32768 maximum context length",
            "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
            "bad params, context window exceeds limit",
            "Your request exceeded model token limit: 1000",
            "prompt token count of 70000 exceeds the limit of 64000",
            "Range of input length should be [1, 6000]",
            "the input token count is 9 but model only supports up to 8",
            "`inputs` tokens + `max_new_tokens` must be <= 4096",
            "max_tokens must be at least 1, got -7.",
        ],
    );
}

#[test]
fn a_bad_parameter_that_mentions_tokens_or_models_is_only_invalid() {
    check_messages(
        400,
        "invalid_request/stop",
        &[
            "max_tokens: 90000 > 8192, which is the maximum allowed number of output tokens for this model",
            "`max_tokens` must be less than or equal to `8192`, which is less than the `context_window` of this model",
            "max_tokens must be at least 1, got 0.",
            "This model does not support images.",
            "tools.0.name: string too long",
        ],
    );
}

#[test]
fn a_429_that_waiting_cannot_mend_is_not_a_rate_limit() {
    check_messages(
        429,
        "quota_exhausted/switch",
        &[
            "You exceeded your current quota, so look at your plan.",
            "Tokens per day limit exceeded.",
            "Your trial key is limited to 1000 calls / month.",
            "Quota exceeded for metric: requests, limit: 0, model: m",
            "Your team has used all available credits.",
            "Insufficient balance, please top up.",
        ],
    );
    check_messages(429, "context_too_long/compact", &["Request too large on tokens per min: Limit 10, Requested 20."]);
    check_messages(429, "overloaded/retry", &["The engine is overloaded.", "We are seeing high traffic."]);
}

#[test]
fn one_request_over_a_rate_limit_is_too_long_however_it_is_worded() {
    check(413, json!({"error": {"code": "rate_limit_exceeded"}}), "context_too_long/compact");
    check(429, saying("Tokens per minute: Limit 900, Requested 1000."), "context_too_long/compact");
    check(429, saying("Tokens per minute: Limit 900, Used 800, Requested 200."), "rate_limited/retry");
}

#[test]
fn a_402_with_a_short_wait_is_a_throttle() {
    assert_eq!(verdict(response(402, &[("retry-after", "9")], "")), "rate_limited/retry");
}

#[test]
fn a_429_that_refills_is_retried_whatever_else_it_mentions() {
    check_messages(
        429,
        "rate_limited/retry",
        &[
            "Limit of 3 requests per minute reached. Add credit at /billing to raise your spending limit.",
            "On tokens per day (TPD): Limit 1000, Used 990, Requested 50. Try again in 7h2m.",
            "Too many tokens, so wait a little.",
            "Need more? Upgrade at https://example.com/settings/billing",
        ],
    );
}

#[test]
fn googles_quota_details_tell_a_day_from_a_minute() {
    let violating = |id| {
        let details = json!([{"violations": [{"quotaId": "TokensPerMinute"}, {"quotaId": id}]}]);
        let message = "You exceeded your current quota.";
        json!([{"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": message, "details": details}}])
    };
    check(429, violating("RequestsPerMinutePerUser"), "rate_limited/retry");
    check(429, violating("RequestsPerDayPerUser"), "quota_exhausted/switch");
}

#[test]
fn a_400_or_403_is_refined_by_its_message() {
    check(400, saying("You have reached your specified workspace API usage limits."), "quota_exhausted/switch");
    check(403, saying("This team doesn't have any credits yet."), "quota_exhausted/switch");
    check(403, saying("Your input was flagged for violence."), "content_blocked/stop");
    check(403, saying("You have exceeded a secondary rate limit."), "rate_limited/retry");
    check(400, saying("API key expired."), "auth/stop");
    check(403, saying("This service is not available in your region."), "permission/switch");
    check(400, saying("acme/large is not a valid model ID"), "not_found/switch");
    check(400, saying("Model Not Exist"), "not_found/switch");
}

#[test]
fn a_500_is_refined_by_its_message() {
    check(500, saying("Overloaded"), "overloaded/retry");
    check(500, saying("The model requires more system memory."), "server_error/switch");
    assert!(response(500, &[], saying("error parsing tool call")).unwrap().is(Circumstance::BadSample));
}

#[test]
fn a_spent_plan_is_recognised_under_any_status() {
    for status in [400, 401, 403, 429, 500, 503] {
        check_messages(
            status,
            "quota_exhausted/switch",
            &[
                "You have hit your 5-hour usage limit.",
                "Daily token limit exceeded.",
                "Your coding plan has expired.",
                "You do not have an active Acme subscription.",
                "The free tier of this model has been exhausted.",
                "insufficient balance (7)",
                "账户余额不足",
            ],
        );
    }
    check(429, saying("Usage limit reached; try again in 20s."), "rate_limited/retry");
    check(429, saying("Quota exceeded."), "rate_limited/retry");
    check(403, saying("Quota exceeded."), "quota_exhausted/switch");
}

#[test]
fn a_model_that_the_plan_or_key_does_not_cover_is_worth_a_fallback() {
    check(429, saying("Your plan does not yet include this model."), "permission/switch");
    check(401, saying("This key is not allowed to access model m."), "permission/switch");
}

#[test]
fn a_refusal_that_gives_a_time_to_come_back_is_a_throttle() {
    check(403, saying("Easy there. Try again in 30 seconds."), "rate_limited/retry");
    check(403, saying("Denied. Once that is mended, try again after 5 minutes."), "permission/switch");
}

#[test]
fn a_throttle_may_borrow_the_code_for_no_credit() {
    let of = |message| json!({"error": {"code": "insufficient_quota", "message": message}});
    check(429, of("You exceeded your current quota. See https://example.com/errors#token-limit"), "rate_limited/retry");
    check(429, of("Your tokens per minute are used up."), "rate_limited/retry");
    check(429, of("You exceeded your current quota."), "quota_exhausted/switch");
}

#[test]
fn a_5xx_that_can_never_mend_is_not_retried() {
    check_messages(
        500,
        "server_error/switch",
        &["Jinja Exception: no user query", "Conversation roles must alternate", "image input is not supported"],
    );
    check(503, saying("No available channel for model m in this group"), "not_found/switch");
    check(500, saying("output new_sensitive (9)"), "content_blocked/stop");
    check(500, saying("The runner process has terminated."), "server_error/retry");
}

#[test]
fn a_servers_own_fault_is_retried_under_a_400_too() {
    check(400, saying("Our servers are overloaded."), "overloaded/retry");
    check_messages(400, "server_error/retry", &["Upstream request failed", "The model has crashed."]);
    check(500, json!({"error": {"code": 429}}), "rate_limited/retry");
    assert_eq!(verdict(response(403, &[("cf-mitigated", "challenge")], "")), "permission/switch");
}

#[test]
fn only_a_missing_model_is_worth_a_fallback() {
    check(404, saying("models/m-1 is not found for this API version"), "not_found/switch");
    check(404, saying("No such customer."), "not_found/stop");
}

#[test]
fn a_cause_wrapped_by_a_gateway_is_found() {
    let cause = json!({"error": {"code": "context_length_exceeded"}}).to_string();
    check(
        400,
        json!({"error": {"message": "Upstream failed", "metadata": {"raw": cause}}}),
        "context_too_long/compact",
    );
    check(500, saying(&format!("UpstreamException - {cause} (2 tries)")), "context_too_long/compact");
}

#[test]
fn an_echo_of_the_request_or_a_web_page_is_not_evidence() {
    check(422, json!({"detail": [{"msg": "Field required", "input": "prompt is too long"}]}), "invalid_request/stop");
    check(403, "<html><p>Read about our rate limit exceeded page</p></html>", "permission/switch");
}

#[test]
fn only_a_plain_4xx_proves_that_nothing_happened() {
    let delivery = |status, body| response(status, &[], body).unwrap().delivery;
    for status in [400, 401, 404, 409, 413, 429] {
        assert_eq!(delivery(status, json!({})), Delivery::Refused, "{status}");
    }
    for status in [408, 499, 500, 503, 504, 529] {
        assert_eq!(delivery(status, json!({})), Delivery::Unknown, "{status}");
    }
    assert_eq!(delivery(409, json!({"error": {"code": "idempotency_key_in_use"}})), Delivery::Unknown);
    assert_eq!(delivery(409, saying("A request with this key is still in progress.")), Delivery::Unknown);
    assert_eq!(delivery(200, json!({"error": {"code": 429}})), Delivery::Unknown);
    assert_eq!(delivery(500, json!({"error": {"code": 400}})), Delivery::Unknown);
    assert_eq!(delivery(502, json!({"error": {"code": -32602}})), Delivery::Unknown);
}

#[test]
fn the_targets_word_on_retrying_is_obeyed() {
    let with = |status, name, value| verdict(response(status, &[(name, value)], ""));
    assert_eq!(with(503, "x-should-retry", "false"), "overloaded/switch");
    assert_eq!(with(409, "x-should-retry", "true"), "conflict/retry");
    assert_eq!(with(402, "x-should-retry", "true"), "quota_exhausted/switch");
    assert_eq!(with(429, "stripe-should-retry", "false"), "rate_limited/stop");
    check(502, json!({"retryable": false}), "server_error/switch");
}

#[test]
fn a_rejected_generation_is_a_bad_sample() {
    let failure = response(400, &[], json!({"error": {"code": "json_validate_failed"}})).unwrap();
    assert!(failure.is(Circumstance::BadSample));
    assert_eq!(verdict(Some(failure)), "server_error/retry");
}

#[test]
fn a_reason_never_quotes_the_target() {
    let body = json!({"error": {"code": "sk-secret", "type": "sk-secret", "message": "Invalid API key sk-secret"}});
    let failure = response(400, &[("x-amzn-errortype", "sk-secret")], body).unwrap();
    assert_eq!(failure.reason, "status 400, and the message rejects the credentials");
}

#[test]
fn a_bare_code_is_classified_however_it_is_spelt() {
    for (code, expected) in [
        ("RESOURCE_EXHAUSTED", "rate_limited/retry"),
        ("deadline-exceeded", "timeout/retry"),
        ("Unavailable", "overloaded/retry"),
        ("CANCELLED", "other/stop"),
        ("BLOCKLIST", "content_blocked/stop"),
        ("MAX_TOKENS", "output_truncated/stop"),
        ("503", "overloaded/retry"),
        ("STOP", "ok"),
        ("never_heard_of_it", "ok"),
    ] {
        assert_eq!(verdict(classify_code(code)), expected, "{code}");
    }
}

#[test]
fn an_error_with_no_status_is_classified_by_what_it_holds() {
    let of = |error: &str| verdict(Some(classify_error(error.as_bytes())));
    assert_eq!(of(r#"{"type": "overloaded_error"}"#), "overloaded/retry");
    assert_eq!(of(r#"{"error": {"code": 402}}"#), "quota_exhausted/switch");
    assert_eq!(of(r#"{"error": {"type": "invalid_request_error"}}"#), "invalid_request/stop");
    assert_eq!(of("the prompt is too long"), "context_too_long/compact");
    assert_eq!(of("something odd"), "server_error/retry");
}
