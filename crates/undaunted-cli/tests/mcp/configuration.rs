//! Which tools are safe, their policies and fallbacks, and bad settings.

use serde_json::{Value, json};

use crate::harness::*;

fn tool(name: &str, annotations: Value) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}, "annotations": annotations})
}

fn is_safe(wrapper: &mut Wrapper, server: &mut Server, name: &str) -> bool {
    wrapper.call(1, name);
    fails_as_safe(wrapper, server)
}

fn fails_as_safe(wrapper: &mut Wrapper, server: &mut Server) -> bool {
    server.answer("tools/call", complained("Service unavailable"));
    // Once no retry is left, only a write is reported as anything but the tool's own error.
    wrapper.result(1) == complained("Service unavailable")
}

#[test]
fn annotations_decide_and_are_fetched_from_every_page_when_the_client_has_not_listed() {
    let (mut wrapper, mut server) = Wrapper::start(directory(""), "--max-retries 0").greeted();
    wrapper.call(1, "idempotent");
    let first = [tool("read_only", json!({"readOnlyHint": true})), tool("gentle", json!({"destructiveHint": false}))];
    server.answer("tools/list", json!({"tools": first, "nextCursor": "2"}));
    let second = [tool("idempotent", json!({"idempotentHint": true})), tool("bare", Value::Null)];
    assert_eq!(server.answer("tools/list", json!({"tools": second}))["params"]["cursor"], "2");
    assert!(fails_as_safe(&mut wrapper, &mut server));
    let safe = ["read_only", "gentle", "bare", "unlisted"].map(|name| is_safe(&mut wrapper, &mut server, name));
    assert_eq!(safe, [true, false, false, false]);
}

#[test]
fn the_clients_listing_is_used_until_the_server_says_that_it_changed() {
    let (mut wrapper, mut server) = Wrapper::start(directory(""), "--max-retries 0").greeted();
    wrapper.client.send(json!({"id": 2, "method": "tools/list"}));
    server.answer("tools/list", json!({"tools": [tool("query", json!({"readOnlyHint": true}))]}));
    wrapper.result(2);
    assert!(is_safe(&mut wrapper, &mut server, "query"));
    server.send(json!({"method": "notifications/tools/list_changed"}));
    wrapper.client.expect("notifications/tools/list_changed");
    wrapper.call(1, "query");
    server.answer("tools/list", json!({"tools": [tool("query", json!({}))]}));
    assert!(!fails_as_safe(&mut wrapper, &mut server));
}

#[test]
fn what_the_user_declares_outranks_the_annotations() {
    for (config, flags, expected) in [
        ("", "--no-trust-annotations", [false, false]),
        ("mcp = { trust_annotations = false, safe = [\"b*\"] }", "", [false, true]),
        ("[mcp.tools.annotated]\nsafe = false", "--safe *", [false, true]),
    ] {
        let (mut wrapper, mut server) =
            Wrapper::start(directory(config), &format!("--max-retries 0 {flags}")).greeted();
        wrapper.client.send(json!({"id": 2, "method": "tools/list"}));
        server.answer("tools/list", json!({"tools": [tool("annotated", json!({"readOnlyHint": true}))]}));
        wrapper.result(2);
        assert_eq!(["annotated", "bare"].map(|name| is_safe(&mut wrapper, &mut server, name)), expected, "{config}");
    }
}

#[test]
fn a_tool_uses_up_its_own_retries_and_then_its_safe_fallbacks() {
    let config = "[mcp.tools.read]\npolicy.max_retries = 1\nfallbacks = [\"pay\", \"read_cache\"]";
    let (mut wrapper, mut server) = Wrapper::ready_in(directory(config), "--max-retries 9 --initial-delay 1ms");
    wrapper.call(1, "read");
    for _ in 0..2 {
        assert_eq!(server.answer("tools/call", complained("Service unavailable"))["params"]["name"], "read");
    }
    let fallback = server.answer("tools/call", said("cached"));
    assert_eq!(fallback["params"], json!({"name": "read_cache", "arguments": {"order": 7}}));
    assert_eq!(wrapper.result(1), said("cached"));
    wrapper.stderr_with("--safe pay");
}

#[test]
fn a_configured_tool_that_is_on_no_page_of_the_listing_is_warned_of() {
    let (mut wrapper, mut server) = Wrapper::start(directory("mcp.tools.read.fallbacks = [\"cahce\"]"), "").greeted();
    wrapper.client.send(json!({"id": 2, "method": "tools/list"}));
    server.answer("tools/list", json!({"tools": [tool("cache", Value::Null)], "nextCursor": "2"}));
    wrapper.result(2);
    wrapper.client.send(json!({"id": 3, "method": "tools/list", "params": {"cursor": "2"}}));
    server.answer("tools/list", json!({"tools": [tool("read", Value::Null)]}));
    wrapper.result(3);
    let said = wrapper.stderr_with("`cahce`, which this server does not list; did you mean `cache`?");
    assert!(!said.contains("`read`"), "{said}");
}

#[test]
fn a_continuation_goes_to_the_tool_that_asked_and_to_no_other() {
    let directory = directory("mcp.tools.read.fallbacks = [\"read_cache\", \"read_archive\"]");
    let (mut wrapper, mut server) = Wrapper::ready_in(directory, "--max-retries 0");
    let question = json!({"resultType": "input_required", "requestState": "s1"});
    wrapper.call(1, "read");
    server.answer("tools/call", complained("Service unavailable"));
    server.answer("tools/call", question.clone());
    assert_eq!(wrapper.result(1), question);

    wrapper.call_with(2, json!({"name": "read", "requestState": "s1"}));
    assert_eq!(server.answer("tools/call", said("cached"))["params"]["name"], "read_cache");
    assert_eq!(wrapper.result(2), said("cached"));
    wrapper.call_with(3, json!({"name": "read", "inputResponses": {}}));
    assert_eq!(server.answer("tools/call", complained("Service unavailable"))["params"]["name"], "read");
    assert_eq!(wrapper.result(3), complained("Service unavailable"));
}

#[test]
fn questions_without_state_are_told_apart_by_their_arguments() {
    let (mut wrapper, mut server) =
        Wrapper::ready_in(directory("mcp.tools.read.fallbacks = [\"read_cache\"]"), "--max-retries 0");
    for id in [1, 2] {
        wrapper.call_with(id, json!({"name": "read", "arguments": {"page": id, "lines": 5}}));
        if id == 2 {
            server.answer("tools/call", complained("Service unavailable"));
        }
        server.answer("tools/call", json!({"resultType": "input_required", "inputRequests": {}}));
        wrapper.result(id);
    }
    for (id, asker) in [(1, "read"), (2, "read_cache")] {
        wrapper.call_with(id, json!({"name": "read", "arguments": {"lines": 5, "page": id}, "inputResponses": {}}));
        assert_eq!(server.answer("tools/call", said("done"))["params"]["name"], asker);
        wrapper.result(id);
    }
}

#[test]
fn an_unknown_write_goes_to_no_fallback() {
    let (mut wrapper, mut server) = Wrapper::ready_in(directory("mcp.tools.pay.fallbacks = [\"pay_later\"]"), QUICK);
    assert!(!is_safe(&mut wrapper, &mut server, "pay"));
    wrapper.assert_quiet(&mut server);
}

#[test]
fn a_bad_setting_is_named_before_anything_starts() {
    for (config, flags, words) in [
        ("[mcp]\nsaf = []", "-- true", "`safe`"),
        ("[mcp]\nsafe = [\"[\"]", "-- true", "glob"),
        ("[mcp.tools.a]\nfallbacks = [\"a\"]", "-- true", "tried twice"),
        ("mcp.answer_within = \"0s\"", "-- true", "more than zero"),
        ("", "", "required"),
        ("", "--url http://127.0.0.1:1 -- true", "cannot be used with"),
        ("", "--url 127.0.0.1:1", "http://"),
        ("", "--url http://127.0.0.1:1 --header SECRET", "Name: value"),
        ("", "--url http://127.0.0.1:1 --header-env X-Key=UNSET", "UNSET is not set"),
    ] {
        let output = command(&directory(config), "mcp", flags).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && stderr.contains(words) && !stderr.contains("SECRET"), "{flags}: {stderr}");
    }
}
