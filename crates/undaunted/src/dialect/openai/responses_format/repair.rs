//! The rules that the input of a Responses request must keep.

use crate::dialect::conversation::names::MARK;
use crate::dialect::conversation::pairs::Link;
use crate::dialect::conversation::repair::{
    Distrust, Edit, Grammar, Mending, UNKNOWN_OUTCOME, put_lost_result, without,
};
use crate::dialect::json::{Json, Text, put};
use crate::dialect::openai::shared::write_message;

pub(super) const GRAMMAR: Grammar = Grammar {
    history: "input",
    parts: None,
    has_free_order: true,
    calls: |item| Vec::from_iter(link(item, ["function_call", "custom_tool_call"])),
    result: |item| link(item, ["function_call_output", "custom_tool_call_output"]),
    write_unknown_result: |call, out| {
        let kind = format!("{}_output", call.json.get("type").name());
        put!(out, {"type": kind, "call_id": (call.key), "output": UNKNOWN_OUTCOME});
    },
    write_result_as_text: |item, out| {
        let output = item.get("output");
        put!(out, {"role": "user", "content": (|out| match output.is_list() {
            false => put_lost_result(output, out),
            true => put!(out, [|out| {
                put!(out, {"type": "input_text", "text": (|out| put_lost_result(Json::default(), out))});
                output.items().for_each(|part| out.put(&part));
            }]),
        })});
    },
    write_text: |text, out| write_message(false, text, out),
    edit,
};

fn link<'a>(json: Json<'a>, kinds: [&str; 2]) -> Option<Link<'a>> {
    let [kind, key] = json.fields(["type", "call_id"]);
    kinds.contains(&kind.name()).then(|| Link { json, key: key.text_or_empty(), id: Text("") })
}

/// The provider looks for the reasoning that went with an item's id, so the ids go with the reasoning.
fn edit(item: Json<'_>, mending: Mending) -> Edit {
    let [kind, id, role] = item.fields(["type", "id", "role"]);
    let is_distrusted = match mending.reasoning {
        Distrust::None => false,
        Distrust::Ours | Distrust::Unsigned => id.name().contains(MARK),
        Distrust::From(_) => true,
    };
    match kind.name() {
        "reasoning" if is_distrusted => Edit::Remove,
        "function_call" | "custom_tool_call" if is_distrusted && id.is_present() => without(item, &["id"]),
        // Without its id, a message is no longer an output item, and may have only what any message has.
        _ if is_distrusted && id.is_present() && role.is_present() => without(item, &["id", "status"]),
        _ => Edit::Keep,
    }
}
