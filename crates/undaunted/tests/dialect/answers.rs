use serde_json::{Value, json};
use undaunted::Usage;
use undaunted::dialect::{classify_http, read};
use undaunted::failure::Circumstance;

use crate::{check, headers, now, response, verdict};

fn chat(reasons: &[&str]) -> Value {
    let choice = |reason| json!({"message": {"content": "insufficient_quota"}, "finish_reason": reason});
    json!({"choices": reasons.iter().map(choice).collect::<Value>()})
}

#[test]
fn a_normal_ending_is_a_success_whatever_the_model_wrote() {
    check(200, chat(&["stop"]), "ok");
    check(
        200,
        json!({"choices": [{"message": {"content": null, "tool_calls": [{}]}, "finish_reason": "tool_calls"}]}),
        "ok",
    );
    check(
        200,
        json!({"stop_reason": "tool_use", "content": [{"input": {"error": "x", "stop_reason": "refusal"}}]}),
        "ok",
    );
    check(
        200,
        json!({"candidates": [{"content": {"parts": [{"text": "a"}]}, "finishReason": "STOP"}], "promptFeedback": {"safetyRatings": []}}),
        "ok",
    );
    check(200, json!({"object": "response", "error": null, "output": [{"content": [{"text": "refusal"}]}]}), "ok");
}

#[test]
fn length_and_refusal_belong_to_the_caller() {
    for (body, expected) in [
        (chat(&["length"]), "output_truncated/stop"),
        (chat(&["model_length"]), "output_truncated/compact"),
        (json!({"choices": [{"message": {"refusal": "No."}, "finish_reason": "stop"}]}), "content_blocked/stop"),
        (json!({"output": [{"content": [{"type": "refusal"}]}]}), "content_blocked/stop"),
        (json!({"incomplete_details": {"reason": "content_filter"}}), "content_blocked/stop"),
        (json!({"stop_reason": "max_tokens"}), "output_truncated/stop"),
        (json!({"candidates": [{"finishReason": "RECITATION"}]}), "content_blocked/stop"),
        (json!({"promptFeedback": {"blockReason": "OTHER"}}), "content_blocked/stop"),
        (json!({"model": "m", "done": true, "done_reason": "length"}), "output_truncated/stop"),
    ] {
        check(200, &body, expected);
        assert!(response(200, &[], &body).unwrap().is(Circumstance::Answered), "{body}");
    }
}

#[test]
fn one_good_choice_makes_a_good_answer() {
    check(200, chat(&["error", "stop"]), "ok");
    check(200, chat(&["length", "length"]), "output_truncated/stop");
}

#[test]
fn an_error_under_a_200_is_a_failure() {
    check(200, json!({"error": {"code": 429}}), "rate_limited/retry");
    check(200, json!({"choices": [{"error": {"code": 503}}]}), "overloaded/retry");
    check(200, json!([{"error": {"status": "UNAVAILABLE"}}]), "overloaded/retry");
    check(
        200,
        json!({"id": "r", "object": "response", "status": "failed", "error": {"code": "bio_policy"}}),
        "content_blocked/stop",
    );
    check(200, json!({"ok": false, "error": "ratelimited"}), "rate_limited/retry");
}

#[test]
fn a_record_that_tells_of_an_error_is_a_success() {
    check(200, json!({"object": "fine_tuning.job", "error": {"code": "server_error"}}), "ok");
    check(200, json!({"id": 7, "status": "failed", "error": "out of memory"}), "ok");
    check(200, json!({"name": "operations/1", "done": true, "error": {"code": 13}}), "ok");
    check(200, json!({"name": "operations/1", "done": false}), "ok");
    check(200, json!({"data": {"a": 1}, "errors": [{"type": "NOT_FOUND"}]}), "ok");
    check(200, "{\"line\": 1, \"error\": \"bad\"}\n{\"line\": 2}\n", "ok");
    check(200, json!({"error": {}, "errors": []}), "ok");
}

#[test]
fn a_body_of_another_shape_is_a_success() {
    for body in ["[]", "[1, 2]", "[Music] la la", "<html></html>", "{\"choices\": 3}", "id: 7\nname: yaml\n", ":)"] {
        check(200, body, "ok");
    }
}

#[test]
fn an_ordinary_apis_2xx_body_is_never_read() {
    let of = |status| verdict(classify_http(status, &headers(&[]), br#"{"error": {"code": "lock_timeout"}}"#, now()));
    assert_eq!(of(200), "ok");
    assert_eq!(of(429), "conflict/retry");
}

#[test]
fn half_a_document_is_a_lost_connection() {
    check(200, r#"{"choices": [{"message": {"content": "Hel"#, "network/retry");
    check(200, r#"[{"candidates": [{"content": {}}]},"#, "network/retry");
    check(200, "{\"model\": \"m\", \"done\": false}\n", "network/retry");
    check(200, "{\"model\": \"m\", \"done\": false}\n{\"model\": \"m\", \"done\": true}\n", "ok");
    assert_eq!(verdict(response(200, &[("content-type", "application/json")], "\n \n")), "network/retry");
}

#[test]
fn usage_counts_cache_and_reasoning_alike_for_every_provider() {
    for body in [
        json!({"usage": {"prompt_tokens": 10, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 4}}}),
        json!({"usage": {"input_tokens": 10, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 4}}}),
        json!({"usage": {"input_tokens": 5, "output_tokens": 5, "cache_read_input_tokens": 4, "cache_creation_input_tokens": 1}}),
        json!({"usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 2, "thoughtsTokenCount": 3, "cachedContentTokenCount": 4}}),
        json!({"usage": {"prompt_tokens": 10, "completion_tokens": 5, "input_tokens": 0, "output_tokens": 0, "prompt_cache_hit_tokens": 4}}),
    ] {
        let reading = read(200, &headers(&[]), body.to_string().as_bytes(), now());
        assert_eq!(reading.usage, Some(Usage::new(10, 5).with_cached(4)), "{body}");
    }
}
