//! What the client is told. A tool's failure is an `isError` result, since that is what reaches the model.

use serde_json::{Value, json};

use super::faults::Failed;
use crate::mcp::fault::Fault;
use crate::mcp::link::Link;
use crate::mcp::wire::{Message, code};

/// A tool's answer. The first from a new life of the server says that the old one's state is gone.
pub(super) fn answered(answer: Message, link: &Link) -> Message {
    match answer.has(&["content"]).then(|| link.take_notice()).flatten() {
        Some(notice) => answer.with_item(&["content"], &text(notice)),
        None => answer,
    }
}

/// The server's own error if it gave one, and otherwise ours.
pub(super) fn failed(request: &Message, Failed { report, fault }: Failed) -> Message {
    let detail = match fault {
        Some(Fault { answer: Some(answer), .. }) => return *answer,
        Some(fault) => fault.detail,
        None => String::new(),
    };
    let account = if request.method() == "tools/call" { report.for_model(None) } else { report.summary() };
    for_model(request, format!("{account}\n{detail}").trim_end(), true)
}

/// A write that may have happened. Whatever the server said of it comes first, unchanged.
pub(super) fn unknown(request: &Message, account: &str, fault: Option<Fault>) -> Message {
    let account = format!(
        "{account}\nDo not call it again with the same arguments. Check whether it took effect, with a tool that \
         reads what it would have changed, or ask the user."
    );
    let words = match fault {
        Some(Fault { answer: Some(answer), .. }) if answer.has(&["content"]) => {
            return answer.with_item(&["content"], &text(&account));
        }
        Some(Fault { answer: Some(answer), .. }) => answer.get(&["message"]).unwrap_or_default(),
        Some(fault) => fault.detail,
        None => String::new(),
    };
    for_model(request, format!("{account}\n{words}").trim_end(), true)
}

/// Words of our own, in the form that `request` can be answered in.
pub(super) fn for_model(request: &Message, words: &str, is_error: bool) -> Message {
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
