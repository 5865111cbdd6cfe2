//! Servers behind Streamable HTTP.

use serde_json::{Value, json};

use crate::harness::*;
use crate::http::Remote;

fn wrap(remote: &Remote, flags: &str) -> Wrapper {
    let flags = format!("--safe read* --no-trust-annotations {QUICK} {flags} --url {}", remote.url);
    Wrapper::spawn(directory(""), &flags, &["--header", "Authorization: Bearer dummy"])
}

/// Plays the server's part in a handshake that opens the session `id`.
pub(crate) fn open_session(remote: &Remote, id: &str) {
    let request = remote.expect("initialize");
    assert!(!request.headers.contains_key("mcp-session-id"));
    let response = request.response(greeting()).to_string();
    request.respond(200, &format!("content-type: application/json\r\nmcp-session-id: {id}\r\n"), &response);
    remote.expect("notifications/initialized").respond(202, "", "");
}

/// In the session `first`, with its GET yet to be answered.
pub(crate) fn in_session() -> (Wrapper, Remote) {
    in_session_with("")
}

fn in_session_with(flags: &str) -> (Wrapper, Remote) {
    let remote = Remote::start();
    let mut wrapper = wrap(&remote, flags);
    wrapper.greet();
    open_session(&remote, "first");
    wrapper.client.next();
    (wrapper, remote)
}

fn listing(header: &str) -> Value {
    let place = json!({"properties": {"city": {"type": "string", "x-mcp-header": header}}});
    let properties = json!({"place": place, "n": {"x-mcp-header": "N"}, "absent": {"x-mcp-header": "Absent"}});
    json!({"tools": [{"name": "read", "inputSchema": {"properties": properties}}]})
}

#[test]
fn requests_carry_the_users_headers_and_the_session_which_is_deleted_at_the_end() {
    let (mut wrapper, remote) = in_session();
    wrapper.call(1, "read");
    let headers = remote.expect("tools/call").reply(said("found")).headers;
    let sent = ["authorization", "mcp-session-id", "mcp-protocol-version"].map(|name| &headers[name]);
    assert_eq!(sent, ["Bearer dummy", "first", "2025-11-25"]);
    assert_eq!(wrapper.result(1), said("found"));
    wrapper.client.output = None;
    let last = remote.next();
    assert_eq!([&last.line, &last.headers["mcp-session-id"]], ["DELETE /mcp", "first"]);
}

#[test]
fn calls_that_meet_an_expired_session_share_one_new_handshake_and_are_each_resent_once() {
    let (mut wrapper, remote) = in_session();
    (1..=5).for_each(|id| wrapper.call(id, "read"));
    wrapper.call(6, "pay");
    let calls = [0; 6].map(|_| remote.expect("tools/call"));
    calls.into_iter().for_each(|call| drop(call.respond(404, "", "")));
    open_session(&remote, "second");
    for _ in 0..6 {
        assert_eq!(remote.expect("tools/call").reply(said("done")).headers["mcp-session-id"], "second");
        assert_eq!(wrapper.client.next()["result"]["content"][0]["text"], "done");
    }
    wrapper.client.output = None;
    assert_eq!(remote.next().line, "DELETE /mcp");
}

#[test]
fn a_session_lost_in_an_outage_is_renewed_at_no_cost_in_attempts() {
    let (mut wrapper, remote) = in_session_with("--max-retries 0");
    // The open connection keeps the port from being given to another test.
    let _get = remote.get().respond(405, "", "");
    let address = remote.stop();
    wrapper.call(1, "read");
    assert_error(&wrapper.result(1), "cannot connect");
    let remote = Remote::start_at(address);
    wrapper.call(2, "pay");
    remote.expect("ping").respond(404, "", "");
    open_session(&remote, "second");
    assert_eq!(remote.expect("tools/call").reply(said("paid")).headers["mcp-session-id"], "second");
    assert_eq!(wrapper.result(2)["content"][0]["text"], "paid");
}

#[test]
fn a_tools_first_call_gets_all_its_retries_if_the_server_has_ever_answered() {
    let (mut wrapper, remote) = in_session();
    let _get = remote.get().respond(405, "", "");
    remote.stop();
    wrapper.call(1, "read");
    assert_error(&wrapper.result(1), "4 attempts");
}

#[test]
fn a_write_refused_with_429_is_sent_again_and_one_that_meets_a_502_is_not() {
    let (mut wrapper, remote) = in_session();
    wrapper.call(1, "pay");
    remote.expect("tools/call").respond(429, "retry-after-ms: 5\r\n", "");
    remote.expect("tools/call").respond(502, "", "upstream went away");
    let result = wrapper.result(1);
    for words in ["outcome unknown", "upstream went away"] {
        assert_error(&result, words);
    }
}

#[test]
fn a_broken_stream_is_resumed_and_its_write_is_not_sent_again() {
    let (mut wrapper, remote) = in_session();
    remote.get().respond(405, "", "");
    wrapper.call(1, "pay");
    let response = remote.expect("tools/call").stream("id: e1\nretry: 5\ndata:\n\ndata: {\"cut").response(said("paid"));
    let resumed = remote.get().stream(&format!("id: e2\ndata: {response}\n\n"));
    assert_eq!(resumed.headers["last-event-id"], "e1");
    assert_eq!(wrapper.result(1), said("paid"));
}

#[test]
fn a_broken_stream_that_cannot_be_resumed_is_retried_for_a_read() {
    let (mut wrapper, remote) = in_session();
    wrapper.call(1, "read");
    remote.expect("tools/call").stream(": hello\n\n");
    remote.expect("tools/call").reply(said("found"));
    assert_eq!(wrapper.result(1), said("found"));
}

#[test]
fn the_standing_stream_is_opened_again_and_its_questions_are_answered_by_post() {
    let (mut wrapper, remote) = in_session();
    remote.get().stream("id: e1\ndata:\n\n");
    let stream = remote.get().stream(&format!("data: {}\n\n", rpc(json!({"id": 4, "method": "roots/list"}))));
    assert_eq!(stream.headers["last-event-id"], "e1");
    wrapper.client.answer("roots/list", json!({"roots": []}));
    assert_eq!(remote.next().body, rpc(json!({"id": 4, "result": {"roots": []}})));
}

#[test]
fn in_a_session_a_cancellation_is_posted() {
    let (mut wrapper, remote) = in_session();
    wrapper.call(1, "read");
    let call = remote.expect("tools/call");
    wrapper.cancel(1);
    assert_eq!(remote.expect("notifications/cancelled").body["params"]["requestId"], call.body["id"]);
}

#[test]
fn without_a_session_closing_the_stream_cancels_and_a_404_is_an_unknown_method() {
    let remote = Remote::start();
    let mut wrapper = wrap(&remote, "");
    wrapper.client.send(json!({"id": 1, "method": "resources/read", "params": {"uri": "a:b", "_meta": stateless()}}));
    let read = remote.expect("resources/read").stream("");
    wrapper.cancel(1);
    read.wait_until_closed();
    wrapper.client.send(json!({"id": 2, "method": "acme/frob", "params": {"_meta": stateless()}}));
    let error = json!({"code": -32601, "message": "Method not found"});
    remote.expect("acme/frob").respond(404, "", &rpc(json!({"id": null, "error": error})).to_string());
    assert_eq!(wrapper.client.next(), rpc(json!({"id": 2, "error": error})));
}

#[test]
fn headers_mirror_the_body_and_follow_a_changed_schema() {
    let remote = Remote::start();
    let mut wrapper = wrap(&remote, "");
    let arguments = json!({"place": {"city": "Zürich\r\nx: y"}, "n": 3, "absent": null});
    wrapper.call_with(1, json!({"name": "read", "arguments": arguments, "_meta": stateless()}));
    assert_eq!(remote.expect("tools/list").reply(listing("Town")).body["params"]["_meta"], stateless());
    let mismatch = rpc(json!({"error": {"code": -32020, "message": "Header mismatch"}}));
    remote.expect("tools/call").respond(400, "", &mismatch.to_string());
    remote.expect("tools/list").reply(listing("City"));
    let headers = remote.expect("tools/call").reply(said("found")).headers;
    let mut mirrored: Vec<_> = headers.iter().filter(|(name, _)| name.starts_with("mcp-")).collect();
    mirrored.sort();
    let expected = json!([
        ["mcp-method", "tools/call"],
        ["mcp-name", "read"],
        ["mcp-param-city", "=?base64?WsO8cmljaA0KeDogeQ==?="],
        ["mcp-param-n", "3"],
        ["mcp-protocol-version", "2026-07-28"],
    ]);
    assert_eq!((json!(mirrored), wrapper.result(1)), (expected, said("found")));
}

#[test]
fn a_redirect_is_followed_only_on_the_same_host() {
    let (mut wrapper, remote) = in_session();
    wrapper.call(1, "pay");
    remote.expect("tools/call").respond(307, "location: /mcp/\r\n", "");
    let elsewhere = Remote::start();
    let again = remote.expect("tools/call").respond(307, &format!("location: {}\r\n", elsewhere.url), "");
    assert_eq!(again.line, "POST /mcp/");
    assert_error(&wrapper.result(1), "another host");
}

#[test]
fn a_401_is_tried_once_and_says_what_to_fix() {
    let remote = Remote::start();
    let mut wrapper = wrap(&remote, "");
    wrapper.greet();
    remote.expect("initialize").respond(401, "", "bad token");
    let error = wrapper.client.next()["error"]["message"].to_string();
    assert!(
        ["1 attempt", "check the API key", "bad token", &remote.url].iter().all(|words| error.contains(*words)),
        "{error}"
    );
}

#[test]
fn an_event_past_the_limit_fails_its_call_without_a_retry() {
    let (mut wrapper, remote) = in_session();
    wrapper.call(1, "read");
    remote.expect("tools/call").stream("data: ").write(&format!("{}\n\n", "x".repeat((64 << 20) + 1)));
    assert_error(&wrapper.result(1), "64 MiB");
}
