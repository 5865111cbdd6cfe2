//! A user's `[[rules]]`, on a server's errors.

use serde_json::json;

use crate::harness::*;
use crate::http::Remote;

const RULES: &str = r#"
[[rules]]
phrase = "warming up"
kind = "overloaded"

[[rules]]
code = "4711"
kind = "rate_limited"

[[rules]]
phrase = "service unavailable in your country"
kind = "invalid_request"
"#;

#[test]
fn a_rule_has_an_error_retried_or_passed_on() {
    let (mut wrapper, mut server) = Wrapper::ready_in(directory(RULES), QUICK);
    wrapper.call(1, "read");
    server.answer("tools/call", complained("The index is warming up"));
    server.send(json!({"id": server.expect("tools/call")["id"], "error": {"code": 4711, "message": "nope"}}));
    server.answer("tools/call", said("found"));
    assert_eq!(wrapper.result(1), said("found"));

    wrapper.call(2, "read");
    server.answer("tools/call", complained("Service unavailable in your country"));
    assert_eq!(wrapper.result(2), complained("Service unavailable in your country"));
}

#[test]
fn no_rule_has_a_write_sent_again() {
    let (mut wrapper, mut server) = Wrapper::ready_in(directory(RULES), QUICK);
    wrapper.call(1, "pay");
    server.answer("tools/call", complained("The till is warming up"));
    assert_error(&wrapper.result(1), "warming up");
    wrapper.call(2, "ship");
    server.answer("tools/call", complained("Service unavailable in your country"));
    assert_error(&wrapper.result(2), "outcome unknown");
    wrapper.assert_quiet(&mut server);
}

#[test]
fn a_rule_applies_to_an_http_error() {
    let remote = Remote::start();
    let mut wrapper = Wrapper::spawn(directory(RULES), &format!("{QUICK} --url {}", remote.url), &[]);
    wrapper.client.send(json!({"id": 1, "method": "resources/read", "params": {"uri": "a:b", "_meta": stateless()}}));
    remote.expect("resources/read").respond(418, "", "still warming up");
    remote.expect("resources/read").reply(json!({"contents": []}));
    assert_eq!(wrapper.result(1), json!({"contents": []}));
}
