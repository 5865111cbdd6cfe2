use serde_json::{Value, json};
use undaunted::dialect::json::Object;
use undaunted::dialect::{Api, estimate_request_tokens};

fn is_bound(api: Api, json: &str) -> bool {
    api.is_bound_to_provider(&Object::parse(json.as_bytes()).unwrap())
}

fn is_write(api: Api, request: &Value) -> bool {
    api.is_write(&Object::parse(request.to_string().as_bytes()).unwrap())
}

#[test]
fn a_request_that_names_stored_state_is_bound_to_its_provider() {
    for (api, json) in [
        (Api::Chat, r#"{"messages":[{"content":[{"type":"file","file":{"file_id":"f"}}]}]}"#),
        (Api::Chat, r#"{"messages":[{"role":"assistant","audio":{"id":"a"}}]}"#),
        (Api::Responses, r#"{"previous_response_id":"r"}"#),
        (Api::Responses, r#"{"background":true}"#),
        (Api::Responses, r#"{"input":[{"role":"user","content":[{"type":"input_image","file_id":"f"}]}]}"#),
        (Api::Responses, r#"{"input":[{"type":"item_reference","id":"m"}]}"#),
        (Api::Responses, r#"{"input":[{"type":"reasoning","id":"rs","summary":[]}]}"#),
        (Api::Responses, r#"{"tools":[{"type":"file_search","vector_store_ids":["v"]}]}"#),
        (Api::Responses, r#"{"tools":[{"type":"code_interpreter","container":"c"}]}"#),
        (Api::Messages, r#"{"messages":[{"content":[{"content":[{"source":{"type":"file","file_id":"f"}}]}]}]}"#),
        (Api::Messages, r#"{"container":"c"}"#),
        (Api::Messages, r#"{"thread":{"type":"create"}}"#),
        (Api::Messages, r#"{"resumption":{"type":"enabled","token":"t"}}"#),
        (Api::Gemini, r#"{"continuationToken":"t"}"#),
        (Api::Gemini, r#"{"cachedContent":"cachedContents/c"}"#),
        (Api::Gemini, r#"{"contents":[{"parts":[{"file_data":{"file_uri":"https://g.test/v1beta/files/f"}}]}]}"#),
    ] {
        assert!(is_bound(api, json), "{json}");
    }
}

#[test]
fn the_same_words_elsewhere_bind_nothing() {
    for (api, json) in [
        (Api::Chat, r#"{"messages":[{"content":"{\"file_id\":\"f\"}"}],"tools":[{"file_id":{}}]}"#),
        (Api::Responses, r#"{"previous_response_id":null,"background":false,"input":"file_id"}"#),
        (Api::Responses, r#"{"tools":[{"type":"code_interpreter","container":{"type":"auto"}}]}"#),
        (Api::Messages, r#"{"resumption":{"type":"enabled"}}"#),
        (Api::Messages, r#"{"messages":[{"content":[{"type":"tool_use","input":{"file_id":"f"}}]}]}"#),
        (Api::Gemini, r#"{"contents":[{"parts":[{"fileData":{"fileUri":"https://video.test/watch"}}]}]}"#),
    ] {
        assert!(!is_bound(api, json), "{json}");
    }
}

/// A request for each place in which Responses lets a tool be declared.
fn declaring(tool: &Value) -> [Value; 5] {
    let item = |kind: &str, tools: Value| json!({"input": [{"role": "user"}, {"type": kind, "tools": tools}]});
    [
        json!({"tools": [{"type": "function"}, tool]}),
        item("additional_tools", json!([tool])),
        item("tool_search_output", json!([{"type": "namespace", "tools": [tool]}])),
        item("configuration_update", json!({"add": [tool]})),
        item("configuration_update", json!({"replace": [tool]})),
    ]
}

#[test]
fn a_hosted_tool_is_a_write_wherever_it_is_declared() {
    let online = json!({"type": "container_auto", "network_policy": {"type": "allowlist"}});
    for tool in [
        json!({"type": "mcp"}),
        json!({"type": "send_fax"}),
        json!({"type": "shell", "environment": online}),
        json!({"type": "shell", "environment": {"type": "container_reference", "container_id": "c"}}),
        json!({"type": "code_interpreter", "container": online}),
    ] {
        declaring(&tool).iter().for_each(|request| assert!(is_write(Api::Responses, request), "{request}"));
    }
    let added = json!({"type": "tool_addition", "tool": {"definition": {"type": "mcp_toolset"}}});
    assert!(is_write(Api::Messages, &json!({"messages": [{"role": "system", "content": [added]}]})));
    assert!(is_write(Api::Messages, &json!({"tools": [{"type": "send_fax_20270101"}]})));
    assert!(is_write(Api::Gemini, &json!({"tools": [{"googleSearch": {}}, {"mcpServers": [{}]}]})));
    assert!(is_write(Api::Gemini, &json!({"tools": [{"sendFax": {}}]})));
}

#[test]
fn a_tool_that_only_reads_or_that_the_client_runs_is_no_write() {
    for tool in [
        json!({"type": "function", "name": "mcp", "parameters": {"type": "mcp", "tools": [{"type": "mcp"}]}}),
        json!({"type": "web_search_preview_2025_03_11"}),
        json!({"type": "openrouter:web_fetch"}),
        json!({"type": "shell", "environment": {"type": "local"}}),
        json!({"type": "shell", "environment": {"type": "container_auto", "network_policy": {"type": "disabled"}}}),
        json!({"type": "code_interpreter", "container": {"type": "auto"}}),
    ] {
        declaring(&tool).iter().for_each(|request| assert!(!is_write(Api::Responses, request), "{request}"));
    }
    let withdrawal = json!({"type": "configuration_update", "tools": {"remove": [{"type": "mcp"}]}});
    assert!(!is_write(Api::Responses, &json!({"input": [withdrawal]})));
    let tools = json!([{"name": "pay"}, {"type": "bash_20250124"}, {"type": "tool_search_tool_bm25_20251119"}]);
    assert!(!is_write(Api::Messages, &json!({"tools": tools})));
    let tools = json!([{"function_declarations": [{}], "urlContext": {}, "mcpServers": []}, {"codeExecution": {}}]);
    assert!(!is_write(Api::Gemini, &json!({"tools": tools})));
}

#[test]
fn a_requests_cost_counts_its_text_but_not_the_length_of_its_images() {
    let (text, image) = ("some data ".repeat(4000), "A".repeat(1 << 20));
    let cost = |part: Value| estimate_request_tokens(json!({"input": [text, part]}).to_string().as_bytes());
    assert!((10_000..10_100).contains(&cost(json!(""))));
    for part in [json!({"url": format!("data:image/png;base64,{image}")}), json!({"inlineData": {"data": image}})] {
        assert!((11_500..11_600).contains(&cost(part)));
    }
}
