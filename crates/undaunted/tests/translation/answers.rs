use serde_json::{Value, json};
use undaunted::Kind;
use undaunted::dialect::Api::{Chat, Gemini, Messages, Responses};
use undaunted::dialect::Dialect;
use undaunted::dialect::translate::error_body;
use undaunted::stream::{Ending, HoldBack, SseHolder, frames};

use crate::support::*;

fn fragment(index: u8, name: Option<&str>, arguments: &str) -> Value {
    chunk(json!({"tool_calls": [{"index": index, "function": {"name": name, "arguments": arguments}}]}), None)
}

#[test]
fn text_flows_with_the_event_that_brought_it() {
    for client in APIS {
        let mut translator = translator(client, Chat);
        for word in ["One", "Two"] {
            translator.feed(&stream([chunk(json!({"content": word}), None)])).unwrap();
            assert!(String::from_utf8(translator.take_events()).unwrap().contains(word), "{client:?}");
        }
    }
}

#[test]
fn interleaved_calls_come_out_one_after_another() {
    let mut translator = translator(Messages, Chat);
    let fragments = [
        fragment(0, Some("f"), "{\"a\""),
        fragment(1, Some("g"), "{\"b\""),
        fragment(0, None, ":1}"),
        fragment(1, None, ":2}"),
    ];
    translator.feed(&stream(fragments.into_iter().chain([chunk(json!({}), Some("tool_calls"))]))).unwrap();
    translator.end().unwrap();
    let sent = translator.take_events();
    assert!(events(&sent).iter().filter_map(|event| event["index"].as_u64()).is_sorted());
    let calls = &as_chat(Messages, &sent)["choices"][0]["message"]["tool_calls"];
    assert_eq!([&calls[0]["function"]["arguments"], &calls[1]["function"]["arguments"]], ["{\"a\":1}", "{\"b\":2}"]);
}

#[test]
fn a_stream_that_is_cut_or_aborted_never_gets_an_ending() {
    let text = stream([chunk(json!({"content": "Hel"}), None)]);
    for (rest, kind) in [
        (Vec::new(), Kind::Network),
        ([stream([fragment(0, Some("f"), "{\"a")]), b"data: [DONE]\n\n".into()].concat(), Kind::Network),
        (stream([chunk(json!({}), Some("abort"))]), Kind::ServerError),
        (stream([json!({"error": {"type": "overloaded_error", "message": "Busy"}})]), Kind::Overloaded),
    ] {
        let mut translator = translator(Messages, Chat);
        let broken = translator.feed(&[text.clone(), rest].concat()).and_then(|()| translator.end()).unwrap_err();
        assert_eq!(broken.failure.kind, kind);
        assert!(events(&translator.take_events()).iter().all(|event| event["type"] != "message_delta"));
    }
}

#[test]
fn reasoning_is_shown_only_to_a_client_that_asked_and_never_as_text() {
    let parts = json!([{"text": "Hmm.", "thought": true}, {"text": "Yes."}]);
    let answer = bytes(&json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]}));
    let mut request = question(Messages);
    for (thinking, kinds) in [("disabled", vec!["text"]), ("adaptive", vec!["thinking", "text"])] {
        request["thinking"] = json!({"type": thinking});
        let mut translator = translate(Messages, &request, to(Gemini, "m")).unwrap().1.translator();
        translator.read_whole(&answer).unwrap();
        let content = parse(&translator.whole().unwrap())["content"].as_array().unwrap().clone();
        assert_eq!(Vec::from_iter(content.iter().map(|block| &block["type"])), kinds);
        assert_eq!(content.last().unwrap()["text"], "Yes.");
    }
}

#[test]
fn a_blank_line_before_a_call_makes_no_block_that_anthropic_would_refuse() {
    let mut translator = translator(Messages, Chat);
    translator.feed(&stream([chunk(json!({"content": "\n\n"}), None), fragment(0, Some("f"), "")])).unwrap();
    let content = &parse(&translator.whole().unwrap())["content"];
    assert_eq!((content.as_array().unwrap().len(), &content[0]["input"]), (1, &json!({})));
}

#[test]
fn a_call_with_half_its_arguments_is_never_handed_over_as_an_object() {
    let call = json!({"function": {"name": "pay", "arguments": "{\"to\": "}});
    let answer = bytes(&json!({"choices": [{"message": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]}));
    let [for_claude, for_gemini] = [Messages, Gemini].map(|client| {
        let mut translator = translator(client, Chat);
        translator.read_whole(&answer).and_then(|()| translator.whole())
    });
    assert_eq!(for_claude.unwrap_err().kind, Kind::ServerError);
    assert_eq!(parse(&for_gemini.unwrap())["candidates"][0]["finishReason"], "MALFORMED_FUNCTION_CALL");
}

#[test]
fn a_page_is_no_answer_in_any_format() {
    for target in APIS {
        assert!(
            ["<html>", "null", "{}"].iter().all(|it| translator(Responses, target).read_whole(it.as_bytes()).is_err())
        );
    }
}

#[test]
fn an_error_keeps_its_message_in_the_clients_envelope() {
    let googles = br#"[{"error": {"code": 400, "message": "Too \"long\"", "status": "INVALID_ARGUMENT"}}]"#;
    let error = &parse(&error_body(Dialect::OpenAi, 400, Kind::ContextTooLong, googles))["error"];
    assert_eq!([&error["message"], &error["code"]], ["Too \"long\"", "context_length_exceeded"]);
    let claudes = json!({"type": "error", "error": {"type": "overloaded_error", "message": "<h1>\"Busy\"\n"}});
    assert_eq!(parse(&error_body(Dialect::Anthropic, 503, Kind::Overloaded, b"<h1>\"Busy\"\n")), claudes);
}

#[test]
fn a_finish_reason_of_null_in_quotes_does_not_make_a_cut_stream_whole() {
    let mut translator = translator(Messages, Chat);
    translator.feed(&stream([chunk(json!({"content": "Hel"}), Some("null"))])).unwrap();
    assert_eq!(translator.end().unwrap_err().failure.kind, Kind::Network);
}

#[test]
fn a_cut_in_a_call_that_follows_a_finish_reason_is_a_cut() {
    let mut translator = translator(Messages, Chat);
    let first = [fragment(0, Some("f"), "{}"), chunk(json!({}), Some("tool_calls"))];
    translator.feed(&stream(first.into_iter().chain([fragment(1, Some("g"), "{\"to\"")]))).unwrap();
    assert_eq!(translator.end().unwrap_err().failure.kind, Kind::Network);
}

#[test]
fn a_gateways_done_does_not_complete_an_api_that_has_an_ending_of_its_own() {
    for (target, text) in [
        (Responses, json!({"type": "response.output_text.delta", "delta": "Hel"})),
        (Messages, json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "Hel"}})),
    ] {
        let cut = [stream([text]), b"data: [DONE]\n\n".into()].concat();
        assert_eq!(translator(Chat, target).feed(&cut).unwrap_err().failure.kind, Kind::Network, "{target:?}");
    }
}

#[test]
fn a_response_that_failed_without_saying_why_is_no_answer() {
    let failed = bytes(&json!({"status": "failed", "error": null, "output": []}));
    assert!(translator(Chat, Responses).read_whole(&failed).is_err());
}

#[test]
fn calls_that_share_an_index_and_have_no_ids_stay_apart() {
    let calls_in = |fragments: &[(&str, &str)]| {
        let mut translator = translator(Messages, Chat);
        translator.feed(&stream(fragments.iter().map(|(name, text)| fragment(0, Some(name), text)))).unwrap();
        let content = parse(&translator.whole().unwrap())["content"].as_array().unwrap().clone();
        Value::from_iter(content.iter().map(|call| json!([call["name"], call["input"]])))
    };
    assert_eq!(calls_in(&[("f", r#"{"a":1}"#), ("f", r#"{"a":2}"#)]), json!([["f", {"a": 1}], ["f", {"a": 2}]]));
    assert_eq!(calls_in(&[("f", ""), ("g", "")]), json!([["f", {}], ["g", {}]]));
    // Other servers repeat the name with each fragment of one call, down to an empty last one.
    let one_call = [("f", r#"{"a":"#), ("f", r#"{"b":1}"#), ("f", "}"), ("f", "")];
    assert_eq!(calls_in(&one_call), json!([["f", {"a": {"b": 1}}]]));
}

#[test]
fn a_prompt_with_no_reason_to_block_it_is_not_blocked() {
    let mut translator = translator(Chat, Gemini);
    let candidates = json!([{"content": {"parts": [{"text": "Yes."}]}, "finishReason": "STOP"}]);
    let answer = json!({"candidates": candidates, "promptFeedback": {"blockReason": "BLOCK_REASON_UNSPECIFIED"}});
    translator.read_whole(&bytes(&answer)).unwrap();
    assert_eq!(parse(&translator.whole().unwrap())["choices"][0]["finish_reason"], "stop");
}

#[test]
fn a_stream_is_whole_in_translation_exactly_when_it_is_whole_untranslated() {
    let original = [
        chunk(json!({"content": "One "}), None),
        chunk(json!({"content": "moment."}), None),
        fragment(0, Some("f"), "{\"a\""),
        fragment(0, None, ":1}"),
        fragment(1, Some("g"), ""),
        fragment(1, None, "{}"),
        chunk(json!({}), Some("tool_calls")),
    ];
    for api in APIS {
        let mut writer = translator(api, Chat);
        writer.feed(&stream(original.clone())).and_then(|()| writer.end()).unwrap();
        let whole = writer.take_events();
        let all: Vec<_> = frames(&whole).collect();
        for (length, ending) in (0..=all.len()).flat_map(|length| [(length, ""), (length, "data: [DONE]\n\n")]) {
            let cut = [&all[..length].concat(), ending.as_bytes()].concat();
            let (mut holder, mut reader) = (SseHolder::new(HoldBack::Everything), translator(Chat, api));
            let is_whole = holder.feed(&cut).is_ok() && !matches!(holder.end(None), Ending::Broken(_));
            let translated = reader.feed(&cut).and_then(|()| reader.end());
            assert_eq!(translated.is_ok(), is_whole, "{api:?}: {}", String::from_utf8_lossy(&cut));
        }
    }
}
