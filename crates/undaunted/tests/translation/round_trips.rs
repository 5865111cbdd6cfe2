//! Whatever passes through any writer and its reader comes back as it was.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};
use undaunted::dialect::Api;
use undaunted::dialect::translate::{Faults, Translation, repair};
use undaunted::stream::{Ending, HoldBack, SseHolder};

use crate::support::*;

fn text() -> impl Strategy<Value = String> {
    vec(select(&['"', '\\', '{', '}', '[', ',', ':', ' ', '\n', '\u{1}', 'é', '😀', 'n'][..]), 0..8)
        .prop_map(|middle| format!("a{}z", String::from_iter(middle)))
}

fn calls() -> impl Strategy<Value = Vec<(&'static str, String, String)>> {
    let arguments = prop_oneof![Just(json!({})), (text(), text()).prop_map(|(key, it)| json!({key: [it, 1.5, null]}))];
    vec((select(&["look_up", "add"][..]), arguments.prop_map(|it| it.to_string()), text()), 0..3)
}

fn conversation() -> impl Strategy<Value = Value> {
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AA+/"}});
    let choice =
        select(vec![json!("none"), json!("required"), json!({"type": "function", "function": {"name": "add"}})]);
    (text(), vec((text(), any::<bool>(), text(), calls()), 1..5), choice).prop_map(move |(system, turns, choice)| {
        let mut messages = vec![json!({"role": "system", "content": system})];
        for (question, has_image, answer, calls) in turns {
            let content = if has_image { json!([{"type": "text", "text": question}, image]) } else { json!(question) };
            messages
                .extend([json!({"role": "user", "content": content}), json!({"role": "assistant", "content": answer})]);
            let asking = messages.len() - 1;
            for (name, arguments, result) in calls {
                let id = format!("call_{}", messages.len());
                let call = json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
                let earlier = messages[asking]["tool_calls"].as_array().cloned().unwrap_or_default();
                messages[asking]["tool_calls"] = earlier.into_iter().chain([call]).collect();
                messages.push(json!({"role": "tool", "tool_call_id": id, "content": result}));
            }
        }
        messages.push(json!({"role": "user", "content": "Go on."}));
        let parameters = json!({"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}});
        let function = json!({"name": "add", "description": "Adds.", "strict": false, "parameters": parameters});
        json!({
            "model": "m", "messages": messages, "max_completion_tokens": 100, "temperature": 0.5, "tool_choice": choice,
            "tools": [{"type": "function", "function": function}],
        })
    })
}

/// Renames call ids in order of appearance, since Gemini keeps none.
fn with_numbered_ids(mut json: Value) -> Value {
    let calls = json["messages"].as_array().unwrap().iter().filter_map(|it| it["tool_calls"].as_array()).flatten();
    for (number, id) in Vec::from_iter(calls.map(|call| call["id"].to_string())).iter().enumerate() {
        json = json.to_string().replace(id, &format!("\"#{number}\"")).parse().unwrap();
    }
    json
}

fn completion() -> impl Strategy<Value = Value> {
    (text(), calls(), select(&["stop", "length", "content_filter"][..])).prop_map(|(text, calls, reason)| {
        let reason = if calls.is_empty() { reason } else { "tool_calls" };
        let calls =
            calls.iter().map(|(name, arguments, _)| json!({"function": {"name": name, "arguments": arguments}}));
        let message = json!({"content": text, "tool_calls": Vec::from_iter(calls)});
        let usage = json!({
            "prompt_tokens": 10, "completion_tokens": 7, "total_tokens": 17,
            "prompt_tokens_details": {"cached_tokens": 4, "cache_write_tokens": 0},
            "completion_tokens_details": {"reasoning_tokens": 2},
        });
        json!({"model": "real", "choices": [{"message": message, "finish_reason": reason}], "usage": usage})
    })
}

fn gist(completion: &Value) -> Value {
    let choice = &completion["choices"][0];
    let calls = choice["message"]["tool_calls"].as_array().into_iter().flatten().map(|call| &call["function"]);
    let (model, usage) = (&completion["model"], &completion["usage"]);
    json!([model, usage, choice["finish_reason"], choice["message"]["content"], Vec::from_iter(calls)])
}

proptest! {
    #![proptest_config(Config {
        cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn a_request_survives_any_two_formats(
        request in conversation(), first in select(&APIS[..]), second in select(&APIS[..]),
    ) {
        let back = sent(second, &sent(first, &sent(Api::Chat, &request, first), second), Api::Chat);
        prop_assert_eq!(with_numbered_ids(back), with_numbered_ids(request));
    }

    #[test]
    fn a_valid_history_is_never_repaired(request in conversation(), api in select(&APIS[..])) {
        let error = "tool_use ids were found without tool_result; text content blocks must be non-empty";
        let request = bytes(&sent(Api::Chat, &request, api));
        prop_assert_eq!(repair(api, &request, Faults::named_in(error).unwrap(), error), None);
    }

    #[test]
    fn a_history_that_loses_any_message_is_whole_after_one_repair(
        request in conversation(), api in select(&APIS[..]), lost in any::<prop::sample::Index>(),
    ) {
        let mut request = sent(Api::Chat, &request, api);
        let key = ["messages", "input", "contents"].into_iter().find(|key| request.get(key).is_some()).unwrap();
        let history = request[key].as_array_mut().unwrap();
        history.remove(lost.index(history.len() - 1));
        let faults = Faults::named_in("tool_call").unwrap();
        let mended = repair(api, &bytes(&request), faults, "").unwrap_or_else(|| bytes(&request));
        prop_assert_eq!(repair(api, &mended, faults, ""), None);
        prop_assert_eq!(Translation::of(api, &mended, to(Api::Chat, "m")).err(), None);
    }

    #[test]
    fn an_answer_survives_any_format(completion in completion(), api in select(&APIS[..])) {
        let (mut out, mut back) = (translator(api, Api::Chat), translator(Api::Chat, api));
        out.read_whole(&bytes(&completion))?;
        back.read_whole(&out.whole()?)?;
        prop_assert_eq!(gist(&parse(&back.whole()?)), gist(&completion));
    }

    #[test]
    fn a_stream_survives_any_two_formats_however_it_is_split(
        completion in completion(), first in select(&APIS[..]), second in select(&APIS[..]), size in 1..200_usize,
    ) {
        let (mut source, mut relay) = (translator(first, Api::Chat), translator(second, first));
        source.read_whole(&bytes(&completion))?;
        let mut relayed = Vec::new();
        for piece in source.take_events().chunks(size) {
            relay.feed(piece).unwrap();
            relayed.extend(relay.take_events());
        }
        prop_assert!(relay.is_over());
        prop_assert_eq!(gist(&as_chat(second, &relayed)), gist(&completion));
        let mut holder = SseHolder::new(HoldBack::ToolCalls);
        holder.feed(&relayed)?;
        prop_assert!(matches!(holder.end(None), Ending::Whole(_)));
    }

    #[test]
    fn no_misplaced_value_makes_a_panic_or_invalid_json(
        request in conversation(), from in select(&APIS[..]), api in select(&APIS[..]),
        place in any::<prop::sample::Index>(),
        junk in select(json!([null, -1, "x", [], {}, [[1], "", null], true]).as_array().unwrap().clone()),
    ) {
        fn pointers(json: &Value, at: String, all: &mut Vec<String>) {
            let items = json.as_array().into_iter().flatten().enumerate();
            items.for_each(|(index, it)| pointers(it, format!("{at}/{index}"), all));
            json.as_object().into_iter().flatten().for_each(|(key, it)| pointers(it, format!("{at}/{key}"), all));
            all.push(at);
        }
        let (mut request, mut all) = (sent(Api::Chat, &request, from), Vec::new());
        pointers(&request, String::new(), &mut all);
        *request.pointer_mut(place.get::<String>(&all)).unwrap() = junk;
        let error = "tool_call non-empty `signature`";
        let translated = Translation::of(from, &bytes(&request), to(api, "m")).ok().map(|(body, _)| body);
        let repaired = repair(from, &bytes(&request), Faults::named_in(error).unwrap(), error);
        for body in translated.into_iter().chain(repaired) {
            prop_assert!(parse(&body).is_object());
        }
    }
}
