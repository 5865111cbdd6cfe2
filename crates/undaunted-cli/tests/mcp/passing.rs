//! What the wrapper need not understand passes unchanged, and what is no message breaks nothing.

use serde_json::json;

use crate::harness::*;

const LIMIT: usize = 64 << 20;

#[test]
fn unknown_methods_and_fields_pass_byte_for_byte_but_for_the_id() {
    let (mut wrapper, mut server) = Wrapper::ready("");
    let odd = r#"{"big": 123456789012345678901234567890, "exact":1.10,"half":"\ud83d"}"#;
    let request = |id: &str| format!(r#"{{"x":{odd}, "method":"acme/frob","id":{id},"jsonrpc":"2.0","params":{odd}}}"#);
    let response = |id: &str| format!(r#"{{"result":{odd},"jsonrpc":"2.0","y":[],"id":{id}}}"#);
    wrapper.client.send_text(&format!("\u{feff}{}\r\n\r\n", request("\"é\"")));
    let seen = server.line();
    let id = seen.split("\"id\":").nth(1).unwrap().split(',').next().unwrap();
    assert_eq!(seen, request(id));
    server.send_text(&(response(id) + "\r\n"));
    assert_eq!(wrapper.client.line(), response("\"é\""));

    let notification = format!(r#"{{"jsonrpc":"2.0","method":"acme/news","params":{odd}}}"#);
    server.send_text(&format!("{notification}\n"));
    wrapper.client.send_text(&format!("{notification}\n"));
    assert_eq!([wrapper.client.line(), server.line()], [&notification[..]; 2]);
}

#[test]
fn calls_run_concurrently_and_each_answer_finds_its_caller() {
    let (mut wrapper, mut server) = Wrapper::ready("");
    (0..20).for_each(|id| {
        wrapper.call_with(id, json!({"name": if id % 2 == 0 { "read" } else { "pay" }, "arguments": {"n": id}}))
    });
    let calls: Vec<_> = (0..20).map(|_| server.expect("tools/call")).collect();
    for call in calls.iter().rev() {
        let number = &call["params"]["arguments"]["n"];
        server.reply(call, said(&number.to_string()));
        assert_eq!(wrapper.result(number.as_u64().unwrap() as u32), said(&number.to_string()));
    }
}

#[test]
fn a_batch_gets_one_array_of_responses() {
    let (mut wrapper, mut server) = Wrapper::ready("");
    let batch =
        [json!({"id": 1, "method": "ping"}), json!({"method": "acme/news"}), json!({"id": 2, "method": "ping"})];
    wrapper.client.send_text(&format!("{}\n", json!(batch.map(rpc))));
    let seen = [server.expect("ping"), server.expect("acme/news"), server.expect("ping")];
    server.send_text(&format!("{}\n", json!([0, 2].map(|at| rpc(json!({"id": seen[at]["id"], "result": {}}))))));
    assert_eq!(wrapper.client.next(), json!([1, 2].map(|id| rpc(json!({"id": id, "result": {}})))));
}

#[test]
fn a_bad_item_of_a_batch_gets_an_error_of_its_own() {
    let (mut wrapper, mut server) = Wrapper::ready("");
    wrapper.client.send_text(&format!("[7, {}]\n", rpc(json!({"id": 1, "method": "ping"}))));
    server.answer("ping", json!({}));
    let responses = wrapper.client.next();
    assert_eq!((&responses[0]["error"]["code"], responses[0].get("id")), (&json!(-32600), Some(&json!(null))));
    assert_eq!(responses[1], rpc(json!({"id": 1, "result": {}})));
}

#[test]
fn the_error_for_server_discover_passes_at_once() {
    let mut wrapper = Wrapper::start(directory(""), "");
    let mut server = wrapper.server();
    wrapper.client.send(json!({"id": 1, "method": "server/discover", "params": {"_meta": stateless()}}));
    let error = json!({"code": -32603, "message": "not initialized"});
    server.send(json!({"id": server.expect("server/discover")["id"], "error": error}));
    assert_eq!(wrapper.client.next()["error"], error);
}

#[test]
fn a_task_handle_is_an_answer_and_its_progress_goes_on() {
    let (mut wrapper, mut server) = Wrapper::ready("");
    wrapper.call_with(1, json!({"name": "build", "task": {}, "_meta": {"progressToken": "p"}}));
    let handle = json!({"task": {"taskId": "t", "status": "working"}});
    server.answer("tools/call", handle.clone());
    assert_eq!(wrapper.result(1), handle);
    server.send(json!({"method": "notifications/progress", "params": {"progressToken": "p", "progress": 1}}));
    wrapper.client.expect("notifications/progress");
}

#[test]
fn junk_on_the_servers_stdout_goes_to_stderr() {
    let (mut wrapper, mut server) = Wrapper::ready("");
    wrapper.call(1, "read");
    let call = server.expect("tools/call");
    server.send_text(&format!("Listening!\n{{\"level\":\"info\",\"id\":{}}}\n[1]\ngot {call}\nloading...", call["id"]));
    server.reply(&call, said("found"));
    assert_eq!(wrapper.result(1), said("found"));
    let stderr = wrapper.stderr_with("loading...");
    assert!(stderr.contains("Listening!\n{\"level\"") && !stderr.contains("found"), "{stderr}");
}

#[test]
fn junk_from_the_client_gets_an_error_and_breaks_nothing() {
    let (mut wrapper, mut server) = Wrapper::ready("");
    wrapper.client.send_text("{\"jsonrpc\":\n[]\n");
    assert_eq!([0, 1].map(|_| wrapper.client.next()["error"]["code"].clone()), [-32700, -32600]);
    wrapper.assert_quiet(&mut server);
}

#[test]
fn a_message_at_the_limit_passes_and_a_larger_one_fails_that_call_alone() {
    let (mut wrapper, mut server) = Wrapper::ready("");
    (1..=2).for_each(|id| wrapper.call(id, "read"));
    let calls = [server.expect("tools/call"), server.expect("tools/call")];
    let response = |at: usize, size: usize| {
        let end = format!("\"}},\"jsonrpc\":\"2.0\",\"id\":{}}}\n", calls[at]["id"]);
        format!("{{\"result\":{{\"x\":\"{}{end}", "x".repeat(size + 1 - end.len() - "{\"result\":{\"x\":\"".len()))
    };
    server.send_text(&response(0, LIMIT + 1));
    assert_error(&wrapper.result(1), "64 MiB");
    server.send_text(&response(1, LIMIT));
    let passed = wrapper.client.line();
    assert!(passed.len() > LIMIT - 10 && passed.ends_with("\"id\":2}"));

    let large = "x".repeat(LIMIT);
    wrapper
        .client
        .send_text(&format!("{{\"params\":{{\"x\":\"{large}\"}},\"method\":\"m\",\"jsonrpc\":\"2.0\",\"id\":3}}\n"));
    let refusal = wrapper.client.next();
    assert!(refusal["id"] == 3 && refusal["error"]["message"].as_str().unwrap().contains("64 MiB"), "{refusal}");
    wrapper.assert_quiet(&mut server);
}
