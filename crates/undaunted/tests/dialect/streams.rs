use serde_json::{Value, json};
use undaunted::Usage;
use undaunted::dialect::Event::{self, *};
use undaunted::dialect::StreamReader;
use undaunted::failure::Circumstance;

use crate::{check, verdict};

type Script = Vec<(Value, Event)>;

pub(crate) fn data(event: &Value) -> String {
    event.as_str().map_or_else(|| event.to_string(), str::to_owned)
}

#[track_caller]
fn play(script: &[(Value, Event)]) -> StreamReader {
    let mut reader = StreamReader::new();
    for (event, expected) in script {
        assert_eq!(&reader.read(None, &data(event)), expected, "{event}");
    }
    reader
}

pub(crate) fn chunk(index: u64, delta: Value, finish_reason: Option<&str>) -> Value {
    json!({"choices": [{"index": index, "delta": delta, "finish_reason": finish_reason}]})
}

fn call(function: Value) -> Value {
    chunk(0, json!({"tool_calls": [{"index": 0, "function": function}]}), None)
}

fn chat() -> Script {
    vec![
        (json!({"choices": [], "prompt_filter_results": []}), Framing),
        (chunk(0, json!({"role": "assistant", "content": "", "tool_calls": []}), None), Framing),
        (chunk(0, json!({"reasoning_content": "Hm"}), None), Content),
        (call(json!({"name": "pay", "arguments": ""})), ToolCallPart),
        (call(json!({"arguments": "{\"a\":"})), ToolCallPart),
        (chunk(0, json!({"content": "stray"}), None), ToolCallPart),
        (call(json!({"arguments": "1}"})), ToolCallPart),
        (chunk(0, json!({}), Some("tool_calls")), Finished),
        (json!({"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}}), Finished),
        (json!("[DONE]"), Finished),
    ]
}

fn responses() -> Script {
    let item = |stage: &str, kind| json!({"type": format!("response.output_item.{stage}"), "item": {"type": kind}});
    vec![
        (json!({"type": "response.created", "response": {"error": null}}), Framing),
        (item("added", "reasoning"), Framing),
        (item("done", "reasoning"), Framing),
        (json!({"type": "keepalive"}), KeepAlive),
        (json!({"type": "response.web_search_call.searching"}), Content),
        (item("added", "function_call"), ToolCallPart),
        (json!({"type": "response.function_call_arguments.delta", "delta": "{}"}), ToolCallPart),
        (item("done", "function_call"), ToolCallPart),
        (json!({"type": "response.output_text.delta", "delta": "And"}), ToolCallsWhole),
        (json!({"type": "response.output_text.delta", "delta": " so"}), Content),
        (
            json!({"type": "response.completed", "response": {"usage": {"input_tokens": 7, "output_tokens": 3}}}),
            Finished,
        ),
    ]
}

fn anthropic() -> Script {
    let start = |kind| json!({"type": "content_block_start", "content_block": {"type": kind}});
    let delta = |delta| json!({"type": "content_block_delta", "delta": delta});
    let arguments = delta(json!({"type": "input_json_delta", "partial_json": "{}"}));
    let stop = json!({"type": "content_block_stop"});
    vec![
        (json!({"type": "message_start", "message": {"usage": {"input_tokens": 7, "output_tokens": 1}}}), Framing),
        (json!({"type": "ping"}), KeepAlive),
        (start("thinking"), Framing),
        (delta(json!({"type": "thinking_delta", "thinking": "Hm"})), Content),
        (stop.clone(), Framing),
        (start("server_tool_use"), Content),
        (arguments.clone(), Content),
        (stop.clone(), Framing),
        (start("tool_use"), ToolCallPart),
        (arguments, ToolCallPart),
        (stop, ToolCallPart),
        (
            json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 3}}),
            Finished,
        ),
        (json!({"type": "message_stop"}), Finished),
    ]
}

fn gemini() -> Script {
    let part = |part| json!({"candidates": [{"content": {"parts": [part]}}]});
    let usage = json!({"promptTokenCount": 7, "candidatesTokenCount": 3});
    vec![
        (part(json!({"text": ""})), Framing),
        (part(json!({"text": "Hm", "thought": true})), Content),
        (part(json!({"functionCall": {"name": "pay", "willContinue": true}})), ToolCallPart),
        (part(json!({"functionCall": {}})), ToolCallPart),
        (json!({"candidates": [{"finishReason": "STOP"}], "usageMetadata": usage}), Finished),
    ]
}

pub(crate) fn scripts() -> [Script; 4] {
    [chat(), responses(), anthropic(), gemini()]
}

pub(crate) fn sse(script: &[(Value, Event)], newline: &str) -> String {
    script.iter().map(|(event, _)| format!("data: {}{newline}{newline}", data(event))).collect()
}

#[test]
fn a_whole_stream_ends_well_and_gives_its_usage() {
    for script in scripts() {
        let reader = play(&script);
        assert_eq!((reader.end(), reader.usage()), (None, Some(Usage::new(7, 3))));
        check(200, sse(&script, "\n").trim_end(), "ok");
        check(200, format!("\u{feff}: hello\r\n\r\n{}", sse(&script, "\r\n")), "ok");
    }
}

#[test]
fn a_stream_cut_anywhere_before_its_finish_is_a_network_failure() {
    for script in scripts() {
        let finish = script.iter().position(|(_, event)| *event == Finished).unwrap();
        for length in 0..=finish {
            assert_eq!(verdict(play(&script[..length]).end()), "network/retry", "{:?}", &script[..length]);
        }
        let body = sse(&script[..=finish], "\n");
        for length in "data: {".len()..body.trim_end().len() {
            check(200, &body[..length], "network/retry");
        }
    }
}

#[test]
fn an_error_event_fails_the_stream_for_good() {
    for (name, error) in [
        (None, json!({"error": {"code": 503}})),
        (Some("error"), json!({"type": "error", "error": {"type": "overloaded_error"}})),
        (None, json!({"type": "error", "code": "server_is_overloaded"})),
        (None, json!({"type": "response.failed", "response": {"error": {"code": "server_is_overloaded"}}})),
    ] {
        let mut reader = StreamReader::new();
        assert!(matches!(reader.read(name, &error.to_string()), Error(_)), "{error}");
        reader.read(None, "[DONE]");
        assert!(!reader.is_finished());
        assert_eq!(verdict(reader.end()), "overloaded/retry", "{error}");
    }
}

#[test]
fn done_does_not_make_half_a_tool_call_whole() {
    let script = chat();
    assert!(matches!(play(&script[..5]).read(None, "[DONE]"), Error(_)));
    assert_eq!(play(&script[..7]).read(None, "[DONE]"), Finished);
    assert_eq!(play(&script[..3]).read(None, "[DONE]"), Finished);
    assert!(matches!(StreamReader::new().read(None, "[DONE]"), Error(_)));
}

#[test]
fn every_choice_must_finish() {
    let reader = play(&[
        (call(json!({"name": "pay", "arguments": "{}"})), ToolCallPart),
        (chunk(1, json!({"content": "a"}), None), ToolCallPart),
        (chunk(0, json!({}), Some("tool_calls")), Framing),
        (chunk(1, json!({"content": "b"}), None), ToolCallsWhole),
    ]);
    assert_eq!(verdict(reader.end()), "network/retry");
}

#[test]
fn a_finish_for_length_is_an_answer_and_a_malformed_call_is_an_error() {
    let reader = play(&[(chunk(0, json!({}), Some("length")), Finished), (json!({"error": {"code": 400}}), Finished)]);
    assert!(reader.end().unwrap().is(Circumstance::Answered));

    let malformed = json!({"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]});
    let event = StreamReader::new().read(None, &malformed.to_string());
    assert!(matches!(event, Error(failure) if failure.is(Circumstance::BadSample)));
}

#[test]
fn geminis_stream_is_read_as_a_json_array_too() {
    let chunks: Vec<Value> = gemini().into_iter().map(|(chunk, _)| chunk).collect();
    check(200, json!(chunks), "ok");
    check(200, json!(chunks[..2]), "network/retry");
}

#[test]
fn a_stream_in_an_unknown_format_is_content_that_may_end_anywhere() {
    assert_eq!(play(&[(json!({"type": "transcript.text.delta"}), Content), (json!("plain"), Content)]).end(), None);
}
