//! How long a call may take, with the clock running for real.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::*;

/// A tool may be silent for 3 s, whichever of the two limits is asked, and has 9 s in all.
fn ready() -> (Wrapper, Server) {
    Wrapper::ready_in(directory("mcp.answer_within = \"3s\"\nmcp.write_grace = \"3s\""), "--timeout 3s --deadline 9s")
}

fn call(wrapper: &mut Wrapper, server: &Server, tool: &str) -> Value {
    wrapper.call_with(1, json!({"name": tool, "_meta": {"progressToken": "p"}}));
    server.expect("tools/call")
}

/// The tool's slowness is what is under test.
fn work(server: &mut Server, progress: u32) {
    std::thread::sleep(Duration::from_millis(250));
    server.send(json!({"method": "notifications/progress", "params": {"progressToken": "p", "progress": progress}}));
}

#[test]
fn progress_carries_a_tool_past_its_timeout() {
    let (mut wrapper, mut server) = ready();
    let request = call(&mut wrapper, &server, "read");
    for progress in 0..18 {
        work(&mut server, progress);
        wrapper.client.expect("notifications/progress");
    }
    server.reply(&request, said("found"));
    assert_eq!(wrapper.result(1), said("found"));
}

#[test]
fn endless_progress_ends_at_the_deadline() {
    let (mut wrapper, mut server) = ready();
    let start = Instant::now();
    call(&mut wrapper, &server, "read");
    let mut messages = (0..400).map(|progress| {
        work(&mut server, progress);
        wrapper.client.next()
    });
    assert_error(&messages.find(|message| message["id"] == 1).unwrap()["result"], "deadline");
    assert!(start.elapsed() >= Duration::from_secs(9));
}

#[test]
fn progress_keeps_a_cancelled_write_going_past_its_grace_and_is_not_passed_on() {
    let (mut wrapper, mut server) = ready();
    let request = call(&mut wrapper, &server, "pay");
    wrapper.cancel(1);
    wrapper.assert_quiet(&mut server);
    (0..18).for_each(|progress| work(&mut server, progress));
    server.reply(&request, said("paid"));
    wrapper.call_with(2, json!({"name": "pay"}));
    assert_eq!(wrapper.result(2), said("paid"));
}

#[test]
fn a_silent_call_is_answered_within_its_budget_though_its_timeout_is_longer() {
    let (mut wrapper, server) = Wrapper::ready_in(directory("mcp.answer_within = \"1s\""), "--timeout 1h");
    call(&mut wrapper, &server, "read");
    assert_error(&wrapper.result(1), "timeout");
}

#[test]
fn a_write_that_is_cancelled_or_times_out_while_the_server_restarts_is_not_in_doubt() {
    let (mut wrapper, server) = ready();
    server.exit();
    let mut server = wrapper.server();
    let greeting_request = server.expect("initialize");
    wrapper.call(1, "pay");
    wrapper.call(2, "ship");
    assert_error(&wrapper.client.next()["result"], "nothing was sent");
    assert_error(&wrapper.client.next()["result"], "nothing was sent");
    wrapper.call(3, "pay");
    wrapper.cancel(3);
    server.reply(&greeting_request, greeting());
    server.expect("notifications/initialized");
    wrapper.call(4, "pay");
    server.answer("tools/call", said("paid"));
    assert_eq!(wrapper.result(4)["content"][0]["text"], "paid");
}
