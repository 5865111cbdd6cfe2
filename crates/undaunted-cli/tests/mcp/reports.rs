//! What the wrapper tells its operator: reports and log lines.

use serde_json::{Value, json};

use crate::harness::*;

fn reports(wrapper: &Wrapper) -> Vec<Value> {
    let lines = std::fs::read_to_string(wrapper.directory.path().join("calls.jsonl")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn each_tool_call_has_a_report_however_it_ends_and_none_holds_its_words() {
    let (mut wrapper, mut server) = Wrapper::ready(&format!("{QUICK} --reports calls.jsonl"));
    wrapper.call_with(1, json!({"name": "read", "arguments": {"query": "private"}}));
    server.answer("tools/call", complained("429 Too Many Requests, private"));
    server.answer("tools/call", said("private"));
    wrapper.result(1);
    wrapper.call(2, "read");
    server.expect("tools/call");
    wrapper.cancel(2);
    server.expect("notifications/cancelled");
    wrapper.call(3, "pay");
    server.answer("tools/call", complained("503 Service Unavailable"));
    let write = &wrapper.result(3)["_meta"]["undaunted/write"];

    let reports = reports(&wrapper);
    let told: Vec<_> = reports.iter().map(|report| [&report["operation"], &report["outcome"]]).collect();
    assert_eq!(json!(told), json!([["read", "success"], ["read", "cancelled"], ["pay", "unknown"]]));
    assert_eq!(reports[0]["attempts"][0]["failure"]["kind"], "rate_limited");
    assert!(write.is_object() && reports[2]["write"] == *write);
    assert!(!json!(reports).to_string().contains("private"));
}

#[test]
fn reports_go_to_the_proxys_file_and_one_that_cannot_be_opened_costs_only_a_warning() {
    let (mut wrapper, mut server) = Wrapper::ready_in(directory("server.reports = \"calls.jsonl\""), "");
    wrapper.call(1, "read");
    server.answer("tools/call", said("found"));
    wrapper.result(1);
    assert_eq!(reports(&wrapper).len(), 1);
    let (wrapper, _server) = Wrapper::ready_in(directory("server.reports = \"absent/calls.jsonl\""), "");
    wrapper.stderr_with("cannot open");
}

#[test]
fn a_name_cannot_forge_a_line_of_the_log() {
    let (mut wrapper, mut server) = Wrapper::ready("--max-retries 1 --initial-delay 1ms --failure-threshold 2");
    for (tool, attempts) in [("read", 2), ("pay", 1)] {
        wrapper.call(1, &format!("{tool}\nFORGED\r\u{1b}[2J\u{2028}\u{202e}"));
        (0..attempts).for_each(|_| drop(server.answer("tools/call", complained("503 Service Unavailable"))));
        wrapper.result(1);
    }
    server.send_text("the end\n");
    let log = wrapper.stderr_with("the end");
    assert!(log.matches("FORGED").count() >= 4, "{log}");
    assert!(!log.contains("\nFORGED") && !log.contains(['\r', '\u{1b}', '\u{2028}', '\u{202e}']), "{log}");
}

#[test]
fn a_stream_timeout_draws_a_warning() {
    let config = "[mcp.tools.read]\npolicy = { first_token_timeout = \"5s\" }";
    let (wrapper, _server) = Wrapper::ready_in(directory(config), "--idle-timeout 5s");
    for setting in ["first_token_timeout", "idle_timeout"] {
        wrapper.stderr_with(&format!("`{setting}` has no effect"));
    }
    let (wrapper, mut server) = Wrapper::ready("");
    server.send_text("the end\n");
    assert!(!wrapper.stderr_with("the end").contains("no effect"));
}
