//! Writes go through the ledger, and take effect once.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::harness::*;

/// Makes a write and has the server die holding it.
fn lose_a_write(wrapper: &mut Wrapper, server: Server) -> Server {
    wrapper.call(1, "pay");
    server.expect("tools/call");
    server.exit();
    assert_error(&wrapper.result(1), "outcome unknown");
    wrapper.restarted()
}

fn assert_runs(wrapper: &mut Wrapper, server: &mut Server) {
    wrapper.call(5, "pay");
    server.answer("tools/call", said("paid anew"));
    assert_eq!(wrapper.result(5)["content"][0]["text"], "paid anew");
}

#[test]
fn a_repeat_of_an_unknown_write_does_not_run_but_other_arguments_do() {
    let (mut wrapper, server) = Wrapper::ready("");
    let mut server = lose_a_write(&mut wrapper, server);
    wrapper.call(2, "pay");
    assert_error(&wrapper.result(2), "outcome unknown");
    wrapper.call_with(3, json!({"name": "pay", "arguments": {"order": 8}}));
    assert_eq!(server.answer("tools/call", said("paid"))["params"]["arguments"]["order"], 8);
    wrapper.result(3);
}

#[test]
fn a_write_runs_again_once_a_person_says_that_it_did_not_happen() {
    let (mut wrapper, server) = Wrapper::ready("");
    let mut server = lose_a_write(&mut wrapper, server);
    wrapper.call(2, "pay");
    let refusal = wrapper.result(2);
    let id = refusal["_meta"]["undaunted/write"]["id"].as_str().unwrap();
    assert!(command(&wrapper.directory, "resolve", id).arg("--not-happened").output().unwrap().status.success());
    assert_runs(&mut wrapper, &mut server);
}

#[test]
fn a_repeat_after_a_delivered_result_runs_again() {
    let (mut wrapper, mut server) = Wrapper::ready("");
    (0..2).for_each(|_| assert_runs(&mut wrapper, &mut server));
}

#[test]
fn a_cancelled_write_is_left_to_finish_and_its_repeat_gets_the_result_once() {
    let (mut wrapper, mut server) = Wrapper::ready("");
    wrapper.call(1, "pay");
    let call = server.expect("tools/call");
    wrapper.cancel(1);
    wrapper.call(2, "pay");
    wrapper.assert_quiet(&mut server);
    server.reply(&call, said("paid"));
    assert_eq!(wrapper.result(2), said("paid"));
    assert_runs(&mut wrapper, &mut server);
}

#[test]
fn a_write_that_timed_out_gives_its_late_result_to_a_repeat() {
    let (mut wrapper, mut server) = Wrapper::ready("--timeout 2s");
    wrapper.call(1, "pay");
    let call = server.expect("tools/call");
    assert_error(&wrapper.result(1), "outcome unknown");
    server.answer("ping", json!({}));
    wrapper.call(2, "pay");
    server.reply(&call, said("paid"));
    assert_eq!(wrapper.result(2), said("paid"));
    wrapper.assert_quiet(&mut server);
}

#[test]
fn a_writes_transient_error_is_unknown_and_a_warning_says_once_how_to_declare_it_safe() {
    let (mut wrapper, mut server) = Wrapper::ready(QUICK);
    for order in 1..=2 {
        wrapper.call_with(order, json!({"name": "pay", "arguments": {"order": order}}));
        server.answer("tools/call", complained("429 Too Many Requests"));
        let result = wrapper.result(order);
        assert_eq!(result["content"][0]["text"], "429 Too Many Requests");
        assert_error(&result, "outcome unknown");
    }
    server.send_text("the end\n");
    assert_eq!(wrapper.stderr_with("the end").matches("--safe pay").count(), 1);
}

#[test]
fn a_write_is_unknown_after_the_wrapper_is_killed_but_only_in_its_own_scope() {
    let (mut wrapper, server) = Wrapper::ready("--scope shop");
    wrapper.call(1, "pay");
    server.expect("tools/call");
    wrapper.signal(Signal::SIGKILL);
    wrapper.wait();
    let (mut same, mut server) = Wrapper::ready_in(wrapper.directory.clone(), "--scope shop");
    same.call(1, "pay");
    assert_error(&same.result(1), "outcome unknown");
    same.assert_quiet(&mut server);
    let (mut other, mut server) = Wrapper::ready_in(wrapper.directory.clone(), "--scope bank");
    assert_runs(&mut other, &mut server);
}

#[test]
fn the_result_of_a_write_whose_client_left_is_kept_for_the_next_session() {
    let (mut wrapper, mut server) = Wrapper::ready("--scope shop");
    wrapper.call(1, "pay");
    let call = server.expect("tools/call");
    // A listen is cancelled when the client leaves, which shows that the wrapper has noticed.
    wrapper.client.send(json!({"id": 2, "method": "subscriptions/listen"}));
    server.expect("subscriptions/listen");
    wrapper.client.output = None;
    server.expect("notifications/cancelled");
    server.reply(&call, said("paid"));
    assert!(wrapper.wait().success());
    let (mut next, _server) = Wrapper::ready_in(wrapper.directory.clone(), "--scope shop");
    next.call(1, "pay");
    assert_eq!(next.result(1), said("paid"));
}

#[test]
fn a_write_that_asks_the_user_goes_on_with_its_continuation() {
    let (mut wrapper, mut server) = Wrapper::ready("");
    let params = |state: Value| json!({"name": "pay", "requestState": state, "_meta": stateless()});
    let question = json!({"resultType": "input_required", "requestState": "s1"});
    wrapper.call_with(1, params(Value::Null));
    server.answer("tools/call", question.clone());
    assert_eq!(wrapper.result(1), question);
    wrapper.call_with(2, params("s1".into()));
    assert_eq!(server.expect("tools/call")["params"]["requestState"], "s1");
    server.exit();
    let unknown = wrapper.result(2);
    assert_error(&unknown, "outcome unknown");
    assert_eq!(unknown["resultType"], "complete");
}

#[test]
fn a_write_that_cannot_be_recorded_is_not_sent_and_reads_go_on() {
    let directory = directory("");
    std::fs::write(directory.path().join("undaunted"), "a file where the ledger's folder would be").unwrap();
    let (mut wrapper, mut server) = Wrapper::ready_in(directory, "");
    wrapper.call(1, "pay");
    assert_error(&wrapper.result(1), "not sent");
    wrapper.call(2, "read");
    assert_eq!(server.answer("tools/call", said("found"))["params"]["name"], "read");
}

#[test]
fn a_write_in_doubt_has_labels_and_an_id_and_a_repeat_gets_the_result_that_a_person_gives() {
    let directory = directory("mcp.labels = { team = \"billing\" }");
    let (mut wrapper, mut server) = Wrapper::ready_in(directory, "--label region=eu");
    wrapper.call(41, "pay");
    let mut failure = complained("503 Service Unavailable");
    failure["_meta"] = json!({"trace": 7});
    server.answer("tools/call", failure);
    let meta = &wrapper.result(41)["_meta"];
    let pending = command(&wrapper.directory, "pending", "--json").output().unwrap().stdout;
    let pending = &serde_json::from_slice::<Value>(&pending).unwrap()[0];
    assert_eq!(meta, &json!({"trace": 7, "undaunted/write": {"id": pending["id"], "key": pending["key"]}}));
    assert_eq!(pending["labels"], json!({"team": "billing", "region": "eu", "server": "bash", "request": "41"}));

    let mut resolve = command(&wrapper.directory, "resolve", pending["id"].as_str().unwrap());
    assert!(resolve.args(["--happened", "--result", "paid by hand"]).output().unwrap().status.success());
    wrapper.call(2, "pay");
    assert_eq!(wrapper.result(2)["content"], said("paid by hand")["content"]);
    wrapper.assert_quiet(&mut server);
}

#[test]
fn the_model_is_told_how_to_settle_and_only_the_operator_sees_the_servers_stderr() {
    let script = "read -r call; echo 'at /srv/shop/pay.py:7' >&2; exit 1";
    let directory = directory("");
    let store = directory.path().join("ledger.db");
    let flags = format!("--no-trust-annotations --store {}", store.display());
    let mut wrapper = Wrapper::spawn(directory, &flags, &["--", "/bin/sh", "-c", script]);
    for id in 1..=2 {
        wrapper.call(id, "pay");
        let result = wrapper.result(id);
        assert_error(&result, "outcome unknown");
        let told = result["content"].to_string();
        assert!(!told.contains("/srv/shop") && told.contains("undaunted resolve"), "{told}");
    }
    wrapper.stderr_with("/srv/shop/pay.py");
    wrapper.stderr_with("undaunted resolve");
}

#[test]
fn an_undelivered_result_is_kept_only_for_keep_for() {
    let (mut wrapper, mut server) = Wrapper::ready_in(directory("mcp.keep_for = \"1ms\""), "");
    wrapper.call(1, "pay");
    let call = server.expect("tools/call");
    wrapper.cancel(1);
    wrapper.assert_quiet(&mut server);
    server.reply(&call, said("paid"));
    let listed = || command(&wrapper.directory, "pending", "--json").output().unwrap().stdout;
    eventually("the write's end", || (listed().trim_ascii() == b"[]").then_some(()));
    assert_runs(&mut wrapper, &mut server);
}
