//! Safe calls: when they are tried again, and what the two sides see of it.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::*;

fn progress(progress: u32) -> Value {
    json!({"method": "notifications/progress", "params": {"progressToken": "p", "progress": progress, "total": 10}})
}

#[test]
fn a_result_that_reports_a_rate_limit_is_retried_under_a_new_id() {
    let (mut wrapper, mut server) = Wrapper::ready(QUICK);
    wrapper.call(1, "read");
    let first = server.answer("tools/call", complained("429 Too Many Requests"));
    let second = server.answer("tools/call", said("found"));
    assert_eq!(wrapper.result(1), said("found"));
    assert!(first["id"] != second["id"] && first["params"] == second["params"]);
}

#[test]
fn when_the_retries_are_used_up_the_servers_own_error_is_passed_on() {
    let (mut wrapper, mut server) = Wrapper::ready("--max-retries 1 --initial-delay 1ms");
    wrapper.call(1, "read");
    for attempt in 1..=2 {
        server.answer("tools/call", complained(&format!("Service unavailable ({attempt})")));
    }
    assert_eq!(wrapper.result(1), complained("Service unavailable (2)"));
}

#[test]
fn an_ordinary_error_passes_unchanged_after_one_call_and_leaves_the_gate_closed() {
    let (mut wrapper, mut server) = Wrapper::ready("--failure-threshold 1 --when-open fail --cooldown 1h");
    for (id, tool) in (1..).zip(["read", "pay", "read", "pay"]) {
        wrapper.call(id, tool);
        server.answer("tools/call", complained("no such order"));
        assert_eq!(wrapper.result(id), complained("no such order"));
        for code in [-32602, 1234] {
            wrapper.call(id, tool);
            let error = json!({"code": code, "message": "no such order", "data": [1]});
            server.send(json!({"id": server.expect("tools/call")["id"], "error": error}));
            assert_eq!(wrapper.client.next()["error"], error);
        }
    }
    wrapper.assert_quiet(&mut server);
}

#[test]
fn one_tools_open_gate_does_not_hold_up_another() {
    let (mut wrapper, mut server) =
        Wrapper::ready("--failure-threshold 1 --when-open fail --cooldown 1h --max-retries 0");
    wrapper.call(1, "read_bad");
    server.answer("tools/call", complained("503 Service Unavailable"));
    wrapper.result(1);
    wrapper.call(2, "read_bad");
    assert_error(&wrapper.result(2), "gate is open");
    wrapper.call(3, "read_good");
    assert_eq!(server.answer("tools/call", said("fine"))["params"]["name"], "read_good");
    assert_eq!(wrapper.result(3), said("fine"));
}

#[test]
fn a_read_that_times_out_is_cancelled_once_and_its_late_reply_is_dropped() {
    let config = "[mcp.tools.read]\npolicy = { timeout = \"1s\", max_retries = 0 }";
    let (mut wrapper, mut server) = Wrapper::ready_in(directory(config), "");
    wrapper.call_with(1, json!({"name": "read", "_meta": {"progressToken": "p"}}));
    let call = server.expect("tools/call");
    assert_error(&wrapper.result(1), "timeout");
    let mut next = [server.next(), server.next()];
    next.sort_by_key(|message| message["method"].to_string());
    assert_eq!([&next[0]["method"], &next[1]["method"]], ["notifications/cancelled", "ping"]);
    assert_eq!(next[0]["params"]["requestId"], call["id"]);
    server.send(progress(1));
    server.reply(&call, said("late"));
    wrapper.assert_quiet(&mut server);
}

#[test]
fn the_clients_cancellation_reaches_the_running_attempt_and_ends_the_call() {
    let (mut wrapper, mut server) = Wrapper::ready(QUICK);
    wrapper.call(1, "read");
    server.answer("tools/call", complained("Service unavailable"));
    let second = server.expect("tools/call");
    wrapper.cancel(1);
    assert_eq!(server.expect("notifications/cancelled")["params"]["requestId"], second["id"]);
    server.reply(&second, said("late"));
    wrapper.assert_quiet(&mut server);
}

#[test]
fn a_hint_that_does_not_fit_in_the_budget_fails_the_call_at_once() {
    let (mut wrapper, mut server) = Wrapper::ready("--max-wait 1h");
    wrapper.call(1, "read");
    let refusal = complained("Rate limit exceeded. Try again in 300 seconds.");
    server.answer("tools/call", refusal.clone());
    assert_eq!(wrapper.result(1), refusal);
}

#[test]
fn progress_keeps_rising_across_a_retry() {
    let (mut wrapper, mut server) = Wrapper::ready(QUICK);
    wrapper.call_with(1, json!({"name": "read", "_meta": {"progressToken": "p"}}));
    for (steps, result) in [([2, 5], complained("Service unavailable")), ([0, 3], said("found"))] {
        let call = server.expect("tools/call");
        steps.into_iter().for_each(|step| server.send(progress(step)));
        server.reply(&call, result);
    }
    let told = [0; 3].map(|_| wrapper.client.expect("notifications/progress")["params"].clone());
    assert_eq!(
        told.map(|params| json!([params["progress"], params["total"]])),
        [[2, 10], [5, 10], [8, 15]].map(Value::from)
    );
    assert_eq!(wrapper.result(1), said("found"));
}

#[test]
fn a_question_to_the_user_stops_the_clock() {
    let (mut wrapper, mut server) = Wrapper::ready("--timeout 2s");
    wrapper.call(1, "read");
    let call = server.expect("tools/call");
    server.send(json!({"id": 0, "method": "elicitation/create", "params": {"message": "Sure?"}}));
    let question = wrapper.client.expect("elicitation/create");
    // The user's slowness is what is under test.
    std::thread::sleep(Duration::from_secs(3));
    wrapper.client.reply(&question, json!({"action": "accept"}));
    assert_eq!(server.next(), rpc(json!({"id": 0, "result": {"action": "accept"}})));
    server.reply(&call, said("done"));
    assert_eq!(wrapper.result(1), said("done"));
}

#[test]
fn a_continuation_is_not_sent_twice_since_its_state_may_be_single_use() {
    let (mut wrapper, mut server) = Wrapper::ready(QUICK);
    wrapper.call_with(1, json!({"name": "read", "requestState": "once"}));
    server.answer("tools/call", complained("Service unavailable"));
    assert_eq!(wrapper.result(1), complained("Service unavailable"));
}
