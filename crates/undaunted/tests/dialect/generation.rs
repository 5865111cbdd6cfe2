//! What is assumed of a response that no table knows.

use serde_json::{Value, json};
use undaunted::dialect::{Api, Chunk, Event, Generation, StreamReader};
use undaunted::failure::Circumstance;
use undaunted::{Action, Failure, Kind};

use crate::{check, headers, now, response, saying, verdict};

const APIS: [Api; 5] = [Api::Chat, Api::Completions, Api::Responses, Api::Messages, Api::Gemini];

fn answer(api: Api, status: u16, body: impl ToString) -> Option<Failure> {
    Generation::default().with_api(api).read(status, &headers(&[]), body.to_string().as_bytes(), now()).failure
}

fn chat(message: Value, reason: &str) -> Value {
    json!({"choices": [{"message": message, "finish_reason": reason}]})
}

fn calling(arguments: Value) -> Value {
    json!({"tool_calls": [{"function": {"name": "pay", "arguments": arguments}}]})
}

#[test]
fn a_200_with_no_answer_in_its_apis_shape_is_a_failed_attempt() {
    let nulls = r#"{"choices": null, "output": null, "content": null, "candidates": null}"#;
    for body in ["<html>Sign in</html>", "", "null", "OK", "{}", "[]", nulls, r#"{"choices": []}"#, "data: {}\n\n"] {
        for api in APIS {
            let failure = answer(api, 200, body);
            assert_eq!(failure.as_ref().map(|it| it.circumstance), Some(None), "{api:?} {body}");
            assert_eq!(verdict(failure), "server_error/retry", "{api:?} {body}");
        }
    }
    assert_eq!(verdict(answer(Api::Messages, 200, chat(json!({"content": "Hi"}), "stop"))), "server_error/retry");
    assert_eq!(verdict(answer(Api::Chat, 202, "{}")), "ok");
}

#[test]
fn an_error_in_place_of_the_answer_is_read_in_any_envelope() {
    let body = json!({"choices": null, "base_resp": {"status_code": 1008, "status_msg": "insufficient balance"}});
    assert_eq!(verdict(answer(Api::Chat, 200, body)), "quota_exhausted/switch");
    assert_eq!(verdict(answer(Api::Chat, 200, json!({"code": 429, "msg": "Wait."}))), "rate_limited/retry");
}

#[test]
fn an_empty_answer_or_a_malformed_call_is_suspect() {
    let output = |item| json!({"object": "response", "status": "completed", "output": [{"type": "reasoning"}, item]});
    for (api, body) in [
        (Api::Chat, chat(json!({"content": ""}), "stop")),
        (Api::Chat, chat(json!({"content": "\n\n", "reasoning_content": "Hm", "tool_calls": []}), "stop")),
        (Api::Chat, chat(calling(json!(r#"{"text": "Hel"#)), "tool_calls")),
        (Api::Responses, output(json!({"type": "message", "content": [{"type": "output_text", "text": ""}]}))),
        (Api::Responses, output(json!({"type": "function_call", "arguments": "{'a': 1}"}))),
        (Api::Messages, json!({"type": "message", "content": [], "stop_reason": "end_turn"})),
        (Api::Gemini, json!({"candidates": [{"content": {"role": "model"}, "finishReason": "STOP"}]})),
    ] {
        assert!(answer(api, 200, &body).is_some_and(|it| it.is(Circumstance::Suspect)), "{body}");
        assert!(response(200, &[], &body).is_some_and(|it| it.is(Circumstance::Suspect)), "{body}");
    }
}

#[test]
fn an_answer_may_have_little_to_show_and_be_sound() {
    for (api, body) in [
        (Api::Chat, chat(calling(json!("")), "tool_calls").to_string()),
        (Api::Chat, chat(calling(json!({"a": 1})), "tool_calls").to_string()),
        (Api::Chat, chat(json!({"audio": {"id": "a"}}), "stop").to_string()),
        (Api::Chat, r#"{"choices": [{"message": {"content": "a"}, "logprobs": -Infinity}]}"#.to_owned()),
        (Api::Completions, json!({"choices": [{"text": "", "finish_reason": "stop"}]}).to_string()),
        (Api::Responses, json!({"object": "response", "status": "queued", "output": []}).to_string()),
        (Api::Messages, json!({"content": [], "stop_reason": "stop_sequence"}).to_string()),
        (Api::Gemini, json!({"candidates": [{"content": {"parts": [{"inlineData": {}}]}}]}).to_string()),
    ] {
        assert_eq!(answer(api, 200, &body), None, "{body}");
    }
    check(200, json!({"question": "Lunch?", "choices": [], "candidates": [{"name": "A"}], "content": "x"}), "ok");
}

#[test]
fn a_finish_reason_that_means_an_abort_is_a_failure_and_any_other_is_noted() {
    let of = |reason| answer(Api::Chat, 200, chat(json!({"content": "Hel"}), reason)).unwrap();
    for reason in ["abort", "ABORTED", "cancelled", "server_timeout", "engine_error", "upstream-failure"] {
        assert_eq!((of(reason).action, of(reason).circumstance), (Action::Retry, None), "{reason}");
    }
    assert!(of("repetition").is(Circumstance::Answered) && of("repetition").guessed);
    assert_eq!(of("repetition").reason, "finish reason `repetition`");
    assert!(!of("sk-123\n").reason.contains("sk"));
    check(200, chat(json!({"content": "Hel"}), "repetition"), "ok");
}

#[test]
fn a_timeout_with_a_token_to_go_on_from_belongs_to_the_caller() {
    let details = json!({"resumption": {"type": "available", "token": "t"}});
    let body = json!({"content": [], "stop_reason": "server_timeout", "stop_details": details});
    assert!(answer(Api::Messages, 200, body).unwrap().is(Circumstance::Answered));
}

#[test]
fn a_parsed_answer_is_judged_by_the_same_rules() {
    let of = |chunk: Value| serde_json::from_value::<Chunk>(chunk).unwrap().judge();
    assert_eq!(of(json!({"content": true})), None);
    assert_eq!(verdict(of(json!({"content": true, "finish_reason": "abort"}))), "server_error/retry");
    assert!(of(json!({"reasoning": true, "finish_reason": "stop"})).unwrap().is(Circumstance::Suspect));
    assert!(of(json!({"tool_calls": [{"arguments": "{"}]})).unwrap().is(Circumstance::Suspect));
}

#[test]
fn a_refusal_that_does_not_plainly_blame_the_request_is_worth_a_fallback() {
    for message in [
        "The flux is off today.",
        "Order 4290 has no line 503.",
        "You must be a member to go on.",
        "Your plan does not include tools.",
        "Der Dienst steht nicht bereit.",
    ] {
        for status in [400, 403, 418, 422] {
            let failure = response(status, &[("x-should-retry", "false")], saying(message)).unwrap();
            assert_eq!((failure.action, failure.guessed), (Action::Switch, true), "{status} {message}");
        }
    }
    for status in [400, 403, 404, 405, 409] {
        assert_eq!(answer(Api::Chat, status, "").unwrap().action, Action::Switch, "{status}");
    }
    check(400, json!({"error": {"code": "FluxIsOff"}}), "invalid_request/switch");
    assert_eq!(verdict(answer(Api::Chat, 401, saying("The flux is off today."))), "auth/stop");
    assert_eq!(verdict(response(400, &[("stripe-should-retry", "false")], saying("No."))), "invalid_request/stop");
}

#[test]
fn a_refusal_that_names_a_part_of_the_request_ends_the_call() {
    for body in [
        json!({"error": {"message": "No.", "param": "frobnicate"}}),
        json!({"detail": [{"loc": ["body", "n"], "msg": "No."}]}),
        saying("temperature: range: 0..1"),
        saying("messages.3.content.0: unexpected block"),
        saying("'top_k' is out of range"),
        saying("Unrecognized request argument supplied: foo"),
        saying("Invalid value: 'x'. Supported values are: 'y'."),
        saying("`n` must be less than 5"),
        saying("An assistant message with 'tool_calls' must be followed by tool messages"),
    ] {
        let failure = answer(Api::Chat, 400, &body).unwrap();
        assert_eq!((failure.action, failure.guessed), (Action::Stop, false), "{body}");
    }
}

#[test]
fn a_complaint_that_the_body_is_not_json_is_retried_only_if_it_was() {
    let of = |request: &str, message: &str| {
        let (generation, body) = (Generation::default().with_request(request.as_bytes()), saying(message).to_string());
        verdict(generation.read(400, &headers(&[]), body.as_bytes(), now()).failure)
    };
    assert_eq!(of("{}", "The request body is not valid JSON: unexpected end of data"), "server_error/retry");
    assert_eq!(of("{}", "We could not parse the JSON body of your request."), "server_error/retry");
    assert_eq!(of("{", "The request body is not valid JSON: unexpected end of data"), "invalid_request/stop");
    assert_eq!(of("{}", "The request body is not valid JSON: no low surrogate in string"), "invalid_request/stop");
}

#[test]
fn nothing_is_compacted_when_the_output_limit_alone_fills_the_window() {
    for wording in [
        "input length and `max_tokens` exceed context limit: 20 + OUT > 8192",
        "This model's maximum context length is 8192 tokens. However, you requested more (20 in the messages, OUT in the completion).",
        "The maximum context length is 8192 tokens. However, you requested OUT output tokens and your prompt has 20.",
        "'max_tokens' is too large: OUT. This model's maximum context length is 8192 tokens (OUT > 8192 - 20).",
        "`inputs` tokens + `max_new_tokens` must be <= 8192. Given: 20 `inputs` tokens and OUT `max_new_tokens`",
    ] {
        check(400, saying(&wording.replace("OUT", "8192")), "context_too_long/switch");
        check(400, saying(&wording.replace("OUT", "8180")), "context_too_long/compact");
    }
}

#[test]
fn a_member_of_an_unexpected_type_hides_neither_a_cut_nor_an_error() {
    let endings = [
        ("}", None),
        (r#", "usage": {"#, Some(Kind::Network)),
        (r#", "error": {"code": 503}}"#, Some(Kind::Overloaded)),
    ];
    for odd in [json!({"index": "0"}), json!({"message": {"function_call": [1, 2, 3]}})] {
        for (ending, expected) in endings {
            let body = format!(r#"{{"object": "chat.completion", "choices": [{odd}]{ending}"#);
            assert_eq!(answer(Api::Chat, 200, &body).map(|failure| failure.kind), expected, "{body}");
            let event = StreamReader::new().read(None, &body);
            assert_eq!(if let Event::Error(failure) = event { Some(failure.kind) } else { None }, expected, "{body}");
        }
    }
}
