use serde_json::json;
use undaunted::Delivery;
use undaunted::dialect::classify_json_rpc;
use undaunted::failure::Circumstance;

use crate::{check, response, verdict};

#[test]
fn every_grpc_status_has_a_meaning() {
    let expected = [
        "ok",
        "other/stop",
        "server_error/retry",
        "invalid_request/stop",
        "timeout/retry",
        "not_found/stop",
        "conflict/stop",
        "permission/stop",
        "rate_limited/retry",
        "invalid_request/stop",
        "conflict/retry",
        "invalid_request/stop",
        "not_found/stop",
        "server_error/retry",
        "overloaded/retry",
        "server_error/stop",
        "auth/stop",
        "server_error/retry",
    ];
    for (code, expected) in expected.into_iter().enumerate() {
        assert_eq!(verdict(response(200, &[("grpc-status", &code.to_string())], "")), expected, "{code}");
    }
}

#[test]
fn an_oversized_grpc_message_may_have_been_the_reply() {
    let headers = [("grpc-status", "8"), ("grpc-message", "received%20message%20larger%20than%20max")];
    let failure = response(200, &headers, "");
    assert_eq!(failure.as_ref().unwrap().delivery, Delivery::Unknown);
    assert_eq!(verdict(failure), "context_too_long/compact");
    assert_eq!(response(200, &headers[..1], "").unwrap().delivery, Delivery::Refused);
}

#[test]
fn unreadable_grpc_pushback_forbids_a_retry() {
    let headers = [("grpc-status", "8"), ("grpc-retry-pushback-ms", "later")];
    assert_eq!(verdict(response(200, &headers, "")), "rate_limited/switch");
}

#[test]
fn aws_names_its_error_in_a_header() {
    let of = |status, name: &str| response(status, &[("x-amzn-errortype", &format!("{name}:urn:x"))], "{}");
    assert_eq!(verdict(of(400, "ServiceQuotaExceededException")), "quota_exhausted/switch");
    assert_eq!(verdict(of(403, "ExpiredTokenException")), "auth/stop");
    assert_eq!(of(424, "ModelErrorException").unwrap().delivery, Delivery::Unknown);
}

#[test]
fn a_json_rpc_error_is_refused_only_if_the_method_never_ran() {
    for (code, expected, delivery) in [
        (-32700, "invalid_request/stop", Delivery::Refused),
        (-32602, "invalid_request/stop", Delivery::Refused),
        (-32601, "not_found/stop", Delivery::Refused),
        (-32603, "server_error/retry", Delivery::Unknown),
        (0, "other/stop", Delivery::Unknown),
        (-32001, "timeout/retry", Delivery::Unknown),
    ] {
        let failure = classify_json_rpc(json!({"id": 1, "error": {"code": code}}).to_string().as_bytes());
        assert_eq!(failure.as_ref().unwrap().delivery, delivery, "{code}");
        assert_eq!(verdict(failure), expected, "{code}");
    }
}

#[test]
fn a_refusal_that_the_server_met_in_turn_is_not_its_own() {
    let message = json!({"id": 1, "error": {"code": 1, "message": r#"Halfway: {"error": {"code": -32602}}"#}});
    assert_eq!(classify_json_rpc(message.to_string().as_bytes()).unwrap().delivery, Delivery::Unknown);
}

#[test]
fn a_json_rpc_message_counts_unless_it_may_quote_the_parameters() {
    let error = |code| json!({"jsonrpc": "2.0", "error": {"code": code, "message": "Rate limit exceeded"}});
    check(200, error(-32000), "rate_limited/retry");
    check(200, error(-32602), "invalid_request/stop");
}

#[test]
fn an_mcp_404_is_a_lost_session_unless_the_method_is_unknown() {
    check(404, json!({"jsonrpc": "2.0", "error": {"code": -32001}}), "network/retry");
    check(404, json!({"jsonrpc": "2.0", "error": {"code": -32601}}), "not_found/stop");
}

fn tool_result(text: &str, is_error: bool) -> Option<undaunted::Failure> {
    let message = json!({"id": 1, "result": {"content": [{"type": "text", "text": text}], "isError": is_error}});
    classify_json_rpc(message.to_string().as_bytes())
}

#[test]
fn a_tool_error_is_transient_only_when_it_plainly_says_so() {
    for (text, expected) in [
        ("Search failed: too many requests", "rate_limited/retry"),
        ("Request failed with status code 429", "rate_limited/retry"),
        ("HTTP 503 from the warehouse", "overloaded/retry"),
        ("connect ECONNREFUSED", "network/retry"),
        ("The request timed out", "timeout/retry"),
    ] {
        assert_eq!(verdict(tool_result(text, true)), expected, "{text}");
        assert_eq!(tool_result(text, true).unwrap().delivery, Delivery::Unknown, "{text}");
        assert_eq!(tool_result(text, false), None, "{text}");
    }
    for text in [
        "order 429 was already shipped",
        "Invalid title: 'rate limit exceeded'",
        "The build broke.\nlog: service unavailable",
        "timeout is not a known option",
        "",
    ] {
        assert!(tool_result(text, true).unwrap().is(Circumstance::Answered), "{text}");
    }
}

#[test]
fn an_mcp_stream_must_reach_its_result() {
    let progress = "data: {\"jsonrpc\": \"2.0\", \"method\": \"notifications/progress\"}\n\n";
    check(200, progress, "network/retry");
    check(200, format!("{progress}data: {{\"jsonrpc\": \"2.0\", \"id\": 1, \"result\": {{}}}}\n\n"), "ok");
}
