//! The server's crashes and hangs.

use serde_json::json;

use crate::harness::*;

#[test]
fn when_the_server_exits_safe_calls_are_replayed_and_each_write_is_unknown_under_its_own_id() {
    let (mut wrapper, server) = Wrapper::ready("");
    for (id, tool) in [(1, "pay"), (2, "read"), (3, "ship")] {
        wrapper.call(id, tool);
        server.expect("tools/call");
    }
    server.exit();
    // These come while the new server has yet to say a word.
    let mut unknown = [wrapper.client.next(), wrapper.client.next()];
    unknown.sort_by_key(|response| response["id"].as_u64());
    for (response, (id, tool)) in unknown.iter().zip([(1, "`pay`"), (3, "`ship`")]) {
        assert_eq!(response["id"], id);
        for words in ["outcome unknown", tool, "Check whether"] {
            assert_error(&response["result"], words);
        }
    }
    let mut server = wrapper.restarted();
    assert_eq!(server.answer("tools/call", said("found"))["params"]["name"], "read");
    assert_eq!(wrapper.result(2)["content"][0]["text"], "found");
    wrapper.assert_quiet(&mut server);
}

#[test]
fn a_restart_replays_the_handshake_the_log_level_and_the_subscriptions_unseen() {
    let (mut wrapper, mut server) = Wrapper::ready("");
    for (method, params) in [
        ("logging/setLevel", json!({"level": "error"})),
        ("logging/setLevel", json!({"level": "debug"})),
        ("resources/subscribe", json!({"uri": "a:kept"})),
        ("resources/subscribe", json!({"uri": "a:dropped"})),
        ("resources/unsubscribe", json!({"uri": "a:dropped"})),
    ] {
        wrapper.client.send(json!({"id": 1, "method": method, "params": params}));
        server.answer(method, json!({}));
        wrapper.result(1);
    }
    server.exit();
    let mut server = wrapper.server();
    wrapper.call(2, "pay");
    assert_eq!(server.greet()["params"]["clientInfo"]["name"], "test");
    assert_eq!(server.answer("logging/setLevel", json!({}))["params"]["level"], "debug");
    assert_eq!(server.answer("resources/subscribe", json!({}))["params"]["uri"], "a:kept");
    server.answer("tools/call", said("paid"));
    assert_eq!(wrapper.result(2)["content"][0]["text"], "paid");
}

#[test]
fn the_model_is_told_once_that_the_servers_state_is_lost() {
    let (mut wrapper, server) = Wrapper::ready("");
    server.exit();
    let mut server = wrapper.restarted();
    let results = [1, 2].map(|id| {
        wrapper.call(id, "read");
        server.answer("tools/call", said("found"));
        wrapper.result(id)
    });
    assert!(results[0]["content"][1]["text"].as_str().unwrap().contains("restarted"));
    assert_eq!(results[1], said("found"));
}

#[test]
fn a_listen_outlives_a_restart_under_the_clients_id() {
    const KEY: &str = "io.modelcontextprotocol/subscriptionId";
    let mut wrapper = Wrapper::start(directory(""), "");
    wrapper.client.send(json!({"id": "ears", "method": "subscriptions/listen", "params": {"_meta": stateless()}}));
    for life in 0..2 {
        let mut server = wrapper.server();
        let listen = server.expect("subscriptions/listen");
        let methods = ["notifications/subscriptions/acknowledged", "notifications/resources/updated"];
        for method in methods {
            server.send(json!({"method": method, "params": {"_meta": {KEY: listen["id"]}}}));
        }
        for method in &methods[life..] {
            assert_eq!(wrapper.client.expect(method)["params"]["_meta"][KEY], "ears");
        }
        if life == 1 {
            server.reply(&listen, json!({"_meta": {KEY: listen["id"]}}));
            assert_eq!(wrapper.client.next(), rpc(json!({"id": "ears", "result": {"_meta": {KEY: "ears"}}})));
        }
        server.exit();
    }
}

#[test]
fn a_dead_servers_question_is_withdrawn_and_its_answer_never_reaches_the_next() {
    let (mut wrapper, mut server) = Wrapper::ready("");
    server.send(json!({"id": 0, "method": "roots/list"}));
    let old = wrapper.client.expect("roots/list");
    server.exit();
    assert_eq!(wrapper.client.expect("notifications/cancelled")["params"]["requestId"], old["id"]);
    let mut server = wrapper.restarted();
    server.send(json!({"id": 0, "method": "roots/list"}));
    let new = wrapper.client.expect("roots/list");
    wrapper.client.reply(&old, json!({"roots": "stale"}));
    wrapper.client.reply(&new, json!({"roots": []}));
    assert_eq!(server.next(), rpc(json!({"id": 0, "result": {"roots": []}})));
}

#[test]
fn restarts_back_off_in_a_crash_loop() {
    let (wrapper, mut server) = Wrapper::ready("");
    for least in [0, 250, 500, 1000] {
        let exited = std::time::Instant::now();
        server.exit();
        server = wrapper.server();
        assert!(exited.elapsed().as_millis() >= least);
    }
}

#[test]
fn a_write_that_found_the_server_down_is_sent_when_it_is_back() {
    let (mut wrapper, server) = Wrapper::ready(QUICK);
    server.exit();
    let server = wrapper.server();
    server.expect("initialize");
    wrapper.call(1, "pay");
    server.exit();
    wrapper.restarted().answer("tools/call", said("paid"));
    assert_eq!(wrapper.result(1)["content"][0]["text"], "paid");
}

#[test]
fn a_server_that_dies_of_server_discover_is_started_again_for_the_handshake() {
    let mut wrapper = Wrapper::start(directory(""), "");
    let server = wrapper.server();
    wrapper.client.send(json!({"id": 1, "method": "server/discover", "params": {"_meta": stateless()}}));
    server.expect("server/discover");
    server.exit();
    assert!(wrapper.client.next()["error"].is_object());
    let (mut wrapper, mut server) = wrapper.greeted();
    wrapper.assert_quiet(&mut server);
}

#[test]
fn a_server_that_stops_answering_is_replaced_and_the_call_succeeds() {
    let (mut wrapper, _hung) = Wrapper::ready("--timeout 1s --max-retries 9");
    wrapper.call(1, "read");
    wrapper.restarted().answer("tools/call", said("found"));
    assert_eq!(wrapper.result(1)["content"][0]["text"], "found");
}

#[test]
fn a_silent_server_is_not_replaced_until_its_write_has_had_its_grace() {
    let (mut wrapper, _hung) = Wrapper::ready_in(directory("mcp.write_grace = \"8s\""), "--timeout 200ms");
    let sent = std::time::Instant::now();
    wrapper.call(1, "pay");
    assert_error(&wrapper.result(1), "outcome unknown");
    let _server = wrapper.restarted();
    assert!(sent.elapsed().as_secs() >= 8);
    wrapper.call(2, "pay");
    assert_error(&wrapper.result(2), "outcome unknown");
}

#[test]
fn a_silent_server_is_not_replaced_until_a_write_that_runs_as_a_task_has_had_its_grace() {
    let (mut wrapper, mut server) = Wrapper::ready_in(directory("mcp.write_grace = \"10s\""), "--timeout 2s");
    let sent = std::time::Instant::now();
    wrapper.call(1, "deploy");
    server.answer("tools/call", json!({"resultType": "task", "taskId": "t", "status": "working"}));
    wrapper.result(1);
    wrapper.call(2, "read");
    wrapper.restarted();
    assert!(sent.elapsed().as_secs() >= 10);
}

#[test]
fn a_task_that_has_ended_does_not_keep_a_silent_server_from_being_replaced() {
    let (mut wrapper, mut server) = Wrapper::ready("--timeout 2s --max-retries 9");
    wrapper.call_with(1, json!({"name": "deploy", "task": {}}));
    server.answer("tools/call", json!({"task": {"taskId": "t", "status": "working"}}));
    wrapper.result(1);
    server.send(json!({"method": "notifications/tasks/status", "params": {"taskId": "t", "status": "completed"}}));
    wrapper.client.expect("notifications/tasks/status");
    wrapper.call(2, "read");
    wrapper.restarted().answer("tools/call", said("found"));
    assert_eq!(wrapper.result(2)["content"][0]["text"], "found");
}

#[test]
fn calls_wait_until_a_restarted_server_has_the_clients_roots_again() {
    let (mut wrapper, mut server) = Wrapper::ready("");
    let give_roots = |wrapper: &mut Wrapper, server: &mut Server| {
        server.send(json!({"id": 0, "method": "roots/list"}));
        wrapper.client.answer("roots/list", json!({"roots": []}));
        assert_eq!(server.next()["result"], json!({"roots": []}));
    };
    give_roots(&mut wrapper, &mut server);
    server.exit();
    let mut server = wrapper.server();
    wrapper.call(1, "read");
    server.greet();
    give_roots(&mut wrapper, &mut server);
    server.answer("ping", json!({}));
    server.answer("tools/call", said("found"));
    assert_eq!(wrapper.result(1)["content"][0]["text"], "found");
}
