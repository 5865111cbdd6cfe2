use serde_json::{Value, json};
use undaunted::dialect::Api::{self, Chat, Gemini, Messages, Responses};
use undaunted::dialect::translate::{Destination, Setting};

use crate::support::*;

fn with(api: Api, more: Value) -> Value {
    let mut request = question(api);
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    request
}

fn tool_turn(id: &str, name: &str) -> [Value; 2] {
    let call = json!({"id": id, "type": "function", "function": {"name": name, "arguments": ""}});
    [json!({"role": "assistant", "tool_calls": [call]}), json!({"role": "tool", "tool_call_id": id, "content": "ok"})]
}

#[test]
fn what_carries_meaning_is_refused_with_its_name() {
    let user = |part: Value| json!({"messages": [{"role": "user", "content": [part]}]});
    let prefill = json!({"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "{"}]});
    for (from, more, api, reason) in [
        (Chat, json!({"n": 2}), Messages, "more than one choice"),
        (Chat, json!({"logprobs": true}), Messages, "`logprobs`"),
        (Chat, json!({"web_search_options": {}}), Gemini, "`web_search_options`"),
        (Chat, json!({"what the user typed": 1}), Gemini, "`…`"),
        (Chat, json!({"stop": "END"}), Responses, "stop sequences"),
        (Chat, json!({"response_format": {"type": "json_object"}}), Messages, "no schema"),
        (Chat, user(json!({"type": "file", "file": {"file_id": "f"}})), Messages, "stored file"),
        (
            Chat,
            user(json!({"type": "input_audio", "input_audio": {"format": "wav", "data": "AA"}})),
            Messages,
            "audio/wav",
        ),
        (Responses, json!({"previous_response_id": "resp_1"}), Chat, "`previous_response_id`"),
        (Responses, json!({"tools": [{"type": "web_search"}]}), Messages, "`web_search`"),
        (Responses, json!({"input": [{"type": "compaction"}]}), Chat, "`compaction`"),
        (Messages, json!({"tools": [{"type": "bash_20250124", "name": "bash"}]}), Chat, "`bash_20250124`"),
        (Messages, json!({"container": "c"}), Chat, "`container`"),
        (Messages, prefill, Chat, "prefilled"),
        (Gemini, json!({"cachedContent": "c"}), Chat, "`cachedContent`"),
        (Gemini, json!({"tools": [{"googleSearch": {}}]}), Chat, "`googleSearch`"),
        (
            Gemini,
            json!({"contents": [{"parts": [{"inlineData": {"mimeType": "video/mp4", "data": "AA"}}]}]}),
            Chat,
            "video/mp4",
        ),
    ] {
        let refusal = translate(from, &with(from, more.clone()), to(api, "m")).err().map(|it| it.to_string());
        assert!(refusal.as_ref().is_some_and(|it| it.contains(reason)), "{more}: {refusal:?}");
    }
}

#[test]
fn what_only_tunes_is_dropped_and_reported() {
    let system = json!([{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]);
    let request =
        with(Messages, json!({"system": system, "top_k": 5, "temperature": 0.2, "metadata": {"user_id": "u"}}));
    let (body, translation) = translate(Messages, &request, to(Chat, "gpt-5")).unwrap();
    assert_eq!(body["messages"][0], json!({"role": "system", "content": "Be brief."}));
    assert_eq!([&body["temperature"], &body["top_k"], &body["metadata"]], [&Value::Null; 3]);
    let dropped = "dropped metadata, cache markers, temperature, top_k";
    assert_eq!(translation.changes(), ["translated from Messages to Chat Completions", dropped]);
}

#[test]
fn a_setting_that_the_target_refuses_is_left_out_next_time() {
    let request = with(Messages, json!({"temperature": 0.2, "max_tokens": 64_000}));
    let (_, first) = translate(Messages, &request, to(Chat, "m")).unwrap();
    assert_eq!(first.refused_setting("Unsupported value: 'temperature'"), Some(Setting::Sampling));
    assert_eq!(first.refused_setting("max_tokens is too large: 64000"), Some(Setting::LargeCap));
    assert_eq!(first.refused_setting("reasoning_effort is not supported"), None);
    let refused = &[Setting::Sampling, Setting::LargeCap];
    let (body, second) = translate(Messages, &request, Destination { refused, ..to(Chat, "m") }).unwrap();
    assert_eq!(body, json!({"model": "m", "messages": [{"role": "user", "content": "Hi"}]}));
    assert_eq!(second.refused_setting("temperature"), None);
}

#[test]
fn effort_is_asked_for_as_each_model_takes_it_and_never_in_the_middle_of_a_turn() {
    let mut request = with(Chat, json!({"reasoning_effort": "high", "temperature": 0.3}));
    let body = |request: &Value, api, model| translate(Chat, request, to(api, model)).unwrap().0;
    let old = body(&request, Messages, "claude-haiku-4-5");
    assert_eq!(
        (&old["thinking"], &old["temperature"]),
        (&json!({"type": "enabled", "budget_tokens": 16_000}), &Value::Null)
    );
    let new = body(&request, Messages, "claude-opus-4-7");
    assert_eq!((&new["thinking"], &new["output_config"]), (&json!({"type": "adaptive"}), &json!({"effort": "high"})));
    assert_eq!(
        body(&request, Gemini, "gemini-3-pro")["generationConfig"]["thinkingConfig"],
        json!({"thinkingLevel": "HIGH"})
    );
    assert_eq!(body(&request, Responses, "gpt-4o")["reasoning"], Value::Null);
    request["messages"].as_array_mut().unwrap().extend(tool_turn("a", "f"));
    assert_eq!(body(&request, Messages, "claude-haiku-4-5")["thinking"], Value::Null);
}

#[test]
fn call_ids_that_a_provider_would_refuse_are_replaced_the_same_way_each_time() {
    let mut request = question(Chat);
    for id in ["call_0", "call_0", "functions.f:0", &"x".repeat(46)] {
        request["messages"].as_array_mut().unwrap().extend(tool_turn(id, "f"));
    }
    let body = sent(Chat, &request, Messages);
    let ids = |offset: usize, key| {
        Vec::from_iter((0..4).map(|it| body["messages"][2 * it + offset]["content"][0][key].as_str().unwrap()))
    };
    let calls = ids(1, "id");
    assert_eq!((calls[0], &calls), ("call_0", &ids(2, "tool_use_id")));
    assert!(calls.iter().all(|id| id.len() <= 40 && !id.contains(['.', ':'])));
    assert_eq!(std::collections::HashSet::<_>::from_iter(&calls).len(), 4);
    assert_eq!(sent(Chat, &request, Messages), body);
    let mistral = translate(Chat, &request, to(Chat, "mistral-large")).unwrap().0;
    assert_eq!(mistral["messages"][2]["tool_call_id"].as_str().unwrap().len(), 9);
}

#[test]
fn a_tool_whose_name_the_target_would_refuse_is_called_by_its_own_name() {
    let request = with(Gemini, json!({"tools": [{"functionDeclarations": [{"name": "shop.orders:get"}]}]}));
    let (body, translation) = translate(Gemini, &request, to(Messages, "m")).unwrap();
    let alias = &body["tools"][0]["name"];
    assert!(alias.as_str().unwrap().starts_with("shop_orders_get_"));
    let mut translator = translation.translator();
    translator.read_whole(&bytes(&json!({"content": [{"type": "tool_use", "name": alias, "input": {}}]}))).unwrap();
    let answer = parse(&translator.whole().unwrap());
    assert_eq!(answer["candidates"][0]["content"]["parts"][0]["functionCall"]["name"], "shop.orders:get");
}

#[test]
fn geminis_own_schemas_and_base64_become_the_standard_ones() {
    let properties = json!({
        "type": {"type": "INTEGER", "format": "enum", "enum": ["1", "2"], "nullable": true},
        "tags": {"type": "ARRAY", "min_items": "1", "items": {"any_of": [{"type": "STRING"}]}},
    });
    let parameters = json!({"type": "OBJECT", "properties": properties, "property_ordering": ["type"]});
    let request = json!({
        "contents": [{"parts": [{"inline_data": {"mime_type": "image/png", "data": "-_8"}}]}],
        "tools": [{"function_declarations": [{"name": "f", "parameters": parameters}]}],
    });
    let body = sent(Gemini, &request, Messages);
    assert_eq!(body["messages"][0]["content"][0]["source"]["data"], "+/8=");
    let properties = json!({
        "type": {"anyOf": [{"type": "integer", "enum": [1, 2]}, {"type": "null"}]},
        "tags": {"type": "array", "minItems": 1, "items": {"anyOf": [{"type": "string"}]}},
    });
    assert_eq!(body["tools"][0]["input_schema"], json!({"type": "object", "properties": properties}));
}

#[test]
fn an_output_schema_keeps_what_the_target_cannot_enforce_in_its_description() {
    let properties = json!({"n": {"type": "integer", "minimum": 1}, "k": {"const": "a"}});
    let schema = json!({"type": "object", "properties": properties, "required": ["n", "k"]});
    let format = json!({"type": "json_schema", "json_schema": {"name": "x", "strict": true, "schema": schema}});
    let request = with(Chat, json!({"response_format": format}));
    let claudes = &sent(Chat, &request, Messages)["output_config"]["format"]["schema"];
    assert_eq!(claudes["additionalProperties"], false);
    let described = json!({"type": "integer", "description": "It must also match this JSON Schema: {\"minimum\":1}"});
    assert_eq!(claudes["properties"]["n"], described);
    let geminis = &sent(Chat, &request, Gemini)["generationConfig"]["responseJsonSchema"];
    assert_eq!(geminis["properties"]["k"], json!({"enum": ["a"]}));
    assert_eq!(sent(Chat, &request, Responses)["text"]["format"]["strict"], true);
}

#[test]
fn a_tools_image_and_its_failure_reach_a_format_that_has_no_place_for_them() {
    let image = json!({"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}});
    let content = json!([{"type": "text", "text": "no"}, image]);
    let request = json!({"messages": [
        {"role": "user", "content": "Look."},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "f", "input": {}}]},
        {"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "t", "is_error": true, "content": content},
        ]},
    ]});
    let messages = &sent(Messages, &request, Chat)["messages"];
    assert_eq!(messages[2]["content"], "Error: no");
    assert_eq!(messages[3]["content"][1]["image_url"]["url"], "data:image/png;base64,AAAA");
    let parts = &sent(Messages, &request, Gemini)["contents"][2]["parts"];
    assert_eq!(
        (&parts[0]["functionResponse"]["response"], &parts[1]["inlineData"]["data"]),
        (&json!({"error": "no"}), &json!("AAAA"))
    );
}

#[test]
fn a_tools_result_that_is_data_arrives_as_its_json() {
    let call = json!({"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}});
    let request = json!({"messages": [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": {"paid": true}},
    ]});
    assert_eq!(sent(Chat, &request, Messages)["messages"][2]["content"][0]["content"], r#"{"paid":true}"#);
}

#[test]
fn a_setting_that_is_moved_into_the_targets_range_is_reported() {
    let request = json!({"messages": [{"role": "user", "content": "Hi"}], "temperature": 1.5, "max_tokens": 1});
    for (api, change) in [(Messages, "lowered the temperature to 1"), (Responses, "raised the output cap to 16")] {
        let (_, translation) = translate(Chat, &request, to(api, "m")).unwrap();
        assert!(translation.changes().iter().any(|noted| noted == change), "{:?}", translation.changes());
    }
}

#[test]
fn reasoning_that_a_chat_client_sends_back_is_reported_as_dropped() {
    let said = json!({"role": "assistant", "content": "Yes.", "reasoning_content": "Hmm."});
    let request = json!({"messages": [said, {"role": "user", "content": "Why?"}]});
    let (_, translation) = translate(Chat, &request, to(Messages, "m")).unwrap();
    assert_eq!(translation.changes()[1..], ["dropped earlier reasoning"]);
}
