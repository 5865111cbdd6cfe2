use serde_json::json;
use undaunted::dialect::Api::{self, Chat, Gemini, Messages, Responses};
use undaunted::dialect::translate::Continuation;

use crate::support::*;

/// What a client of this API is sent of these Chat Completions deltas.
fn sent_of(client: Api, deltas: &[serde_json::Value]) -> Vec<u8> {
    let mut translator = translator(client, Chat);
    translator.feed(&stream(deltas.iter().map(|delta| chunk(delta.clone(), None)))).unwrap();
    translator.take_events()
}

#[test]
fn the_rest_of_an_answer_follows_in_the_same_stream_without_what_it_repeats() {
    let call = json!({"tool_calls": [{"index": 0, "function": {"name": "f", "arguments": "{}"}}]});
    for client in APIS {
        let request = bytes(&question(client));
        let mut sent = sent_of(client, &[json!({"content": "Let me look that"})]);
        let continuation = Continuation::after(client, &request, &sent).unwrap();
        let extended = parse(&continuation.request(&request, false).unwrap());
        let (body, translation) = translate(client, &extended, to(Chat, "m")).unwrap();
        assert_eq!(body["messages"][1], json!({"role": "assistant", "content": "Let me look that"}));
        assert_eq!(body["messages"][2]["role"], "user");

        let mut translator = continuation.translator(Some(&translation), false);
        let deltas = [json!({"content": "look"}), json!({"content": " that up."}), call.clone()];
        translator
            .feed(&stream(deltas.map(|it| chunk(it, None)).into_iter().chain([chunk(json!({}), Some("stop"))])))
            .unwrap();
        translator.end().unwrap();
        sent.extend(translator.take_events());
        let message = &as_chat(client, &sent)["choices"][0]["message"];
        assert_eq!([&message["content"], &message["tool_calls"][0]["function"]["name"]], ["Let me look that up.", "f"]);
        let events = events(&sent);
        assert!(
            events.iter().filter(|it| it["type"] == "message_start" || it["type"] == "response.created").count() <= 1
        );
        assert!(events.iter().filter_map(|event| event["sequence_number"].as_u64()).is_sorted_by(|a, b| a < b));
    }
}

#[test]
fn nothing_follows_structured_output_or_a_tool_call_that_was_sent() {
    let text = [json!({"content": "{"})];
    for (client, key, value) in [
        (Chat, "response_format", json!({"type": "json_object"})),
        (Chat, "n", json!(2)),
        (Responses, "text", json!({"format": {"type": "json_schema"}})),
        (Messages, "output_config", json!({"format": {"type": "json_schema"}})),
        (Gemini, "generationConfig", json!({"responseMimeType": "application/json"})),
    ] {
        let mut request = question(client);
        request[key] = value;
        assert!(Continuation::after(client, &bytes(&request), &sent_of(client, &text)).is_none(), "{key}");
    }
    let call = [json!({"tool_calls": [{"index": 0, "function": {"name": "f", "arguments": "{"}}]})];
    for client in [Chat, Responses, Messages] {
        assert!(Continuation::after(client, &bytes(&question(client)), &sent_of(client, &call)).is_none());
    }
}

#[test]
fn prefill_is_for_models_that_take_it_and_ends_in_no_space() {
    let request = bytes(&question(Messages));
    let continuation =
        Continuation::after(Messages, &request, &sent_of(Messages, &[json!({"content": "It is \n"})])).unwrap();
    let suits = |api, model| continuation.suits_prefill(api, model);
    assert!(suits(Messages, "claude-haiku-4-5") && !suits(Messages, "claude-sonnet-4-6") && !suits(Chat, "gpt-5"));
    let extended = parse(&continuation.request(&request, true).unwrap());
    assert_eq!(extended["messages"].as_array().unwrap().last().unwrap()["content"][0]["text"], "It is");
}

#[test]
fn a_stream_whose_events_are_numbered_beyond_counting_is_carried_on() {
    let created = json!({"type": "response.created", "sequence_number": 1e300, "response": {"id": "r"}});
    let continuation = Continuation::after(Responses, &bytes(&question(Responses)), &stream([created])).unwrap();
    let mut translator = continuation.translator(None, false);
    translator.feed(&sent_of(Responses, &[json!({"content": "Hi"})])).unwrap();
    let events = events(&translator.take_events());
    assert!(!events.is_empty() && events.iter().all(|event| event["sequence_number"] == u64::MAX), "{events:?}");
}
