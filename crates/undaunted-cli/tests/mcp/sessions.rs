//! A session that the server has lost, however it says so.

use serde_json::{Value, json};

use crate::harness::*;
use crate::http::{Remote, Request};
use crate::remote::{in_session, open_session};

fn refuse(request: Request, status: u16, words: &str) {
    let error = rpc(json!({"id": request.body["id"], "error": {"code": -32000, "message": words}}));
    request.respond(status, "content-type: application/json\r\n", &error.to_string());
}

/// Returns the result, after checking that the next call went out in `session`.
#[track_caller]
fn answer_in(session: &str, wrapper: &Wrapper, remote: &Remote) -> Value {
    assert_eq!(remote.expect("tools/call").reply(said("done")).headers["mcp-session-id"], session);
    wrapper.client.next()["result"]["content"][0]["text"].clone()
}

#[test]
fn a_plain_text_400_gets_a_new_session_each_time_that_one_has_worked() {
    let (mut wrapper, remote) = in_session();
    for (session, tool) in [("second", "read"), ("third", "pay")] {
        wrapper.call(1, tool);
        remote.expect("tools/call").respond(400, "", "Bad Request");
        open_session(&remote, session);
        assert_eq!(answer_in(session, &wrapper, &remote), "done");
    }
}

#[test]
fn a_refusal_in_other_words_gets_a_new_session_if_a_ping_meets_it_too() {
    let (mut wrapper, remote) = in_session();
    for (status, words) in [(200, "Session not found"), (401, "Who are you?"), (410, "Gone"), (422, "Sitzung weg")] {
        wrapper.call(1, "pay");
        refuse(remote.expect("tools/call"), status, words);
        refuse(remote.expect("ping"), status, words);
        open_session(&remote, &status.to_string());
        assert_eq!(answer_in(&status.to_string(), &wrapper, &remote), "done");
    }
}

#[test]
fn a_refusal_that_a_new_session_meets_too_stands_and_costs_no_more_sessions() {
    let (mut wrapper, remote) = in_session();
    wrapper.call(1, "read");
    remote.expect("tools/call").respond(400, "", "no can do");
    open_session(&remote, "second");
    remote.expect("tools/call").respond(400, "", "no can do");
    assert_error(&wrapper.result(1), "no can do");
    wrapper.call(2, "read");
    remote.expect("tools/call").respond(400, "", "no can do");
    assert_error(&wrapper.result(2), "no can do");

    wrapper.call(3, "read_other");
    answer_in("second", &wrapper, &remote);
    wrapper.call(4, "read");
    remote.expect("tools/call").respond(400, "", "no can do");
    remote.expect("ping").reply(json!({}));
    assert_error(&wrapper.result(4), "no can do");
    wrapper.call(5, "read_other");
    assert_eq!(answer_in("second", &wrapper, &remote), "done");
}

#[test]
fn a_tools_own_error_about_some_other_session_is_passed_on() {
    let (mut wrapper, remote) = in_session();
    wrapper.call(1, "pay");
    remote.expect("tools/call").reply(complained("checkout session not found"));
    remote.expect("ping").reply(json!({}));
    assert_eq!(wrapper.result(1), complained("checkout session not found"));
    wrapper.call(2, "read");
    assert_eq!(answer_in("first", &wrapper, &remote), "done");
}

#[test]
fn a_write_whose_session_ended_while_it_ran_is_not_sent_again() {
    let (mut wrapper, remote) = in_session();
    wrapper.call(1, "pay");
    refuse(remote.expect("tools/call"), 200, "Session terminated");
    refuse(remote.expect("ping"), 200, "Session not found");
    assert_error(&wrapper.result(1), "outcome unknown");
    open_session(&remote, "second");
    wrapper.call(2, "read");
    assert_eq!(remote.expect("tools/call").body["params"]["name"], "read");
}
