//! What the client is told. A tool's failure is an `isError` result, since that is what reaches the model.

use std::sync::Arc;

use serde_json::{Value, json};
use undaunted::Outcome;
use undaunted::driver::{CallState, WriteRecovery};
use undaunted::ledger::Receipt;

use crate::mcp::fault::Fault;
use crate::mcp::link::Link;
use crate::mcp::wire::{Message, Role, code};

/// Where an error or a result of ours says which write it is about.
const WRITE: &str = "undaunted/write";

/// How an attempt ended: with the server's answer and the instance that gave it, or without.
pub(super) type Answer = Result<(Message, Arc<Link>), Fault>;

/// The response to a finished call. `answer` is that of the attempt that won, or that leads its failure.
pub(super) fn to(request: &Message, call: &CallState, answer: Option<Answer>) -> Message {
    let fault = match answer {
        Some(Ok((response, link))) if request.method() == "tools/call" => return with_notice(response, &link),
        Some(Ok((response, _))) => return response,
        Some(Err(fault)) => Some(fault),
        None => None,
    };
    let Some(write) = call.write() else { return failed(request, call, fault) };
    if let Some(receipt) = write.replay() {
        return replayed(request, write, receipt);
    }
    let report = write.report();
    let account = write.refusal().map(|_| write.for_model(None));
    let response = match (report.outcome, account) {
        (Outcome::Unknown, account) => unknown(request, &account.unwrap_or_else(|| report.for_model(None)), fault),
        (_, Some(account)) => for_model(request, &account, true),
        (_, None) => return failed(request, call, fault),
    };
    let holder = if response.role() == Role::Error { "data" } else { "_meta" };
    match report.write {
        Some(identity) => response.with_member(holder, WRITE, json!(identity)),
        None => response,
    }
}

/// What a repeat gets, if the fault turns out to be a write's definite answer.
pub(super) fn of_fault(request: &Message, fault: &Fault) -> Message {
    fault.answer.as_deref().cloned().unwrap_or_else(|| with_detail(request, &fault.failure.reason, Some(fault)))
}

/// The first answer of a tool from a new instance of the server says that the old one's state is gone.
fn with_notice(answer: Message, link: &Link) -> Message {
    match answer.has(&["content"]).then(|| link.take_notice()).flatten() {
        Some(notice) => answer.with_item(&["content"], &text(notice)),
        None => answer,
    }
}

/// The server's own error if it gave one, and otherwise ours.
fn failed(request: &Message, call: &CallState, fault: Option<Fault>) -> Message {
    if let Some(Fault { answer: Some(answer), .. }) = fault {
        return *answer;
    }
    let report = call.report();
    let account = if request.method() == "tools/call" { report.for_model(None) } else { report.summary() };
    with_detail(request, &account, fault.as_ref())
}

/// A receipt holds the server's own response, or whatever a person who settled the write gave as its result.
fn replayed(request: &Message, write: &WriteRecovery, receipt: &Receipt) -> Message {
    match receipt.result() {
        Some(result) => {
            let response = Message::parse(result.to_owned()).ok().filter(Message::is_response);
            let words = || serde_json::from_str(result).unwrap_or_else(|_| result.to_owned());
            response.unwrap_or_else(|| for_model(request, &words(), receipt.is_error()))
        }
        None => for_model(request, &write.for_model(None), receipt.is_error()),
    }
}

/// A write that may have happened. Whatever the server said of it comes first, unchanged.
fn unknown(request: &Message, account: &str, fault: Option<Fault>) -> Message {
    let account = format!("{account}\nCheck whether it took effect, if a tool reads what it would have changed.");
    match fault {
        Some(Fault { answer: Some(answer), .. }) if answer.has(&["content"]) => {
            answer.with_item(&["content"], &text(&account))
        }
        Some(Fault { answer: Some(answer), .. }) => {
            let words: String = answer.get(&["message"]).unwrap_or_default();
            for_model(request, format!("{account}\n{words}").trim_end(), true)
        }
        fault => with_detail(request, &account, fault.as_ref()),
    }
}

/// What a model is told may reach a customer, so a tool call is spared what only an operator can use.
fn with_detail(request: &Message, account: &str, fault: Option<&Fault>) -> Message {
    let detail = fault.map(|fault| if request.method() == "tools/call" { fault.said.clone() } else { fault.detail() });
    for_model(request, format!("{account}\n{}", detail.unwrap_or_default()).trim_end(), true)
}

/// Words of our own, in the form that `request` can be answered in.
fn for_model(request: &Message, words: &str, is_error: bool) -> Message {
    // A call that asks for a task expects a task's handle, which we have no way to make.
    if request.method() != "tools/call" || request.has(&["task"]) {
        return Message::error(code::NO_ANSWER, words);
    }
    let mut result = json!({"content": [text(words)], "isError": is_error});
    if request.revision().is_some() {
        result["resultType"] = "complete".into();
    }
    Message::result(result)
}

fn text(words: &str) -> Value {
    json!({"type": "text", "text": words})
}
