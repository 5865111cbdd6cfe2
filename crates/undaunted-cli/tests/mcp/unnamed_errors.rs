//! Errors with a null id, from a server on standard streams.

use serde_json::{Value, json};

use crate::harness::*;

fn unnamed(code: i64, message: &str) -> Value {
    json!({"id": null, "error": {"code": code, "message": message}})
}

#[test]
fn the_only_request_in_flight_gets_the_error() {
    let (mut wrapper, mut server) = Wrapper::ready("");
    for (id, tool, code) in [(1, "read", -32600), (2, "pay", -32700)] {
        wrapper.call(id, tool);
        server.expect("tools/call");
        server.send(unnamed(code, "Invalid"));
        assert_eq!(wrapper.client.next(), rpc(json!({"id": id, "error": {"code": code, "message": "Invalid"}})));
    }
}

#[test]
fn of_several_requests_the_one_that_gets_no_other_answer_gets_the_error() {
    let (mut wrapper, mut server) = Wrapper::ready("");
    wrapper.assert_quiet(&mut server);
    let [_, second] = [1, 2].map(|id| {
        wrapper.call(id, "read");
        server.expect("tools/call")
    });
    server.send(unnamed(-32600, "Invalid Request"));
    server.reply(&second, said("found"));
    let mut responses = [wrapper.client.next(), wrapper.client.next()];
    responses.sort_by_key(|response| response["id"].as_u64());
    assert_eq!((&responses[0]["error"]["code"], &responses[1]["result"]), (&json!(-32600), &said("found")));
}

#[test]
fn a_careless_answer_to_a_notification_fails_no_request() {
    let (mut wrapper, mut server) = Wrapper::ready("");
    wrapper.call(1, "pay");
    let call = server.expect("tools/call");
    server.send(unnamed(-32601, "Method not found"));
    server.reply(&call, said("paid"));
    assert_eq!(wrapper.result(1), said("paid"));
}

#[test]
fn a_write_is_unknown_if_the_error_may_have_been_about_a_notification() {
    let (mut wrapper, mut server) = Wrapper::ready("");
    wrapper.call(1, "pay");
    server.expect("tools/call");
    server.send(unnamed(-32600, "id is required"));
    let result = wrapper.result(1);
    for words in ["outcome unknown", "id is required"] {
        assert_error(&result, words);
    }
}
