//! The rules that a Chat Completions history must keep.

use crate::dialect::conversation::pairs::Link;
use crate::dialect::conversation::repair::{Edit, Grammar, Mending, UNKNOWN_OUTCOME, put_lost_result, without};
use crate::dialect::json::{Json, Text, put};
use crate::dialect::openai::shared::write_message;

pub(super) const GRAMMAR: Grammar = Grammar {
    history: "messages",
    parts: None,
    has_free_order: false,
    calls: |message| message.get("tool_calls").items().map(|call| link(call, "id")).collect(),
    result: |message| (message.get("role").name() == "tool").then(|| link(message, "tool_call_id")),
    write_unknown_result: |call, out| {
        put!(out, {"role": "tool", "tool_call_id": (call.key), "content": UNKNOWN_OUTCOME});
    },
    write_result_as_text: |message, out| {
        put!(out, {"role": "user", "content": (|out| put_lost_result(message.get("content"), out))});
    },
    write_text: |text, out| write_message(false, text, out),
    edit,
};

fn link<'a>(json: Json<'a>, key: &str) -> Link<'a> {
    Link { json, key: json.get(key).text_or_empty(), id: Text("") }
}

fn edit(message: Json<'_>, mending: Mending) -> Edit {
    let [role, content, calls, refusal, audio, old_call] =
        message.fields(["role", "content", "tool_calls", "refusal", "audio", "function_call"]);
    if !mending.empty || role.name() != "assistant" {
        Edit::Keep
    } else if ![content, calls, refusal, audio, old_call].iter().any(|field| field.is_filled()) {
        Edit::Remove
    } else if calls.is_list() && !calls.is_filled() {
        without(message, &["tool_calls"])
    } else {
        Edit::Keep
    }
}
