//! The rules that a Messages history must keep.

use crate::dialect::anthropic::history::is_thinking;
use crate::dialect::conversation::names::MARK;
use crate::dialect::conversation::pairs::Link;
use crate::dialect::conversation::repair::{Distrust, Edit, Grammar, LOST_CALL, Mending, UNKNOWN_OUTCOME};
use crate::dialect::json::{Json, Out, Text, members, put};

pub(super) const GRAMMAR: Grammar = Grammar {
    history: "messages",
    parts: Some("content"),
    has_free_order: false,
    calls: |block| Vec::from_iter(link(block, "tool_use", "id")),
    result: |block| link(block, "tool_result", "tool_use_id"),
    write_unknown_result: |call, out| {
        put!(out, {"type": "tool_result", "tool_use_id": (call.key), "content": UNKNOWN_OUTCOME, "is_error": true});
    },
    write_result_as_text,
    write_text,
    edit,
};

fn link<'a>(json: Json<'a>, kind: &str, key: &str) -> Option<Link<'a>> {
    let [its_kind, key] = json.fields(["type", key]);
    (its_kind.name() == kind).then(|| Link { json, key: key.text_or_empty(), id: Text("") })
}

fn write_text(text: Text<'_>, out: &mut Out) {
    put!(out, {"type": "text", "text": text});
}

fn write_result_as_text(result: Json<'_>, out: &mut Out) {
    write_text(Text(LOST_CALL), out);
    for block in result.get("content").items().filter(|block| !is_empty(*block)) {
        match block.text() {
            Some(text) => write_text(text, out),
            None if block.get("type").name() == "tool_reference" => {}
            None => out.put(&block),
        }
    }
}

fn is_empty(block: Json<'_>) -> bool {
    let [kind, text] = block.fields(["type", "text"]);
    block.text().or((kind.name() == "text").then(|| text.text_or_empty())).is_some_and(Text::is_blank)
}

fn edit(block: Json<'_>, mending: Mending) -> Edit {
    let [signature, data, content] = block.fields(["signature", "data", "content"]);
    let seal = signature.or(data).name();
    let is_distrusted = match mending.reasoning {
        Distrust::None => false,
        Distrust::Ours => seal.contains(MARK),
        Distrust::Unsigned => seal.is_empty() || seal.contains(MARK),
        Distrust::From(_) => true,
    };
    if (is_distrusted && is_thinking(block)) || (mending.empty && is_empty(block)) {
        Edit::Remove
    } else if mending.empty && content.is_list() && content.items().any(is_empty) {
        Edit::Replace(Out::written(|out| {
            put!(out, {
                |out| {
                    out.members_without(block, &["content"]);
                    members!(out, "content": (Vec::from_iter(content.items().filter(|inner| !is_empty(*inner)))));
                }
            });
        }))
    } else {
        Edit::Keep
    }
}

pub(crate) fn uses_thinking(request: Json<'_>) -> bool {
    !matches!(request.get("thinking").get("type").name(), "" | "disabled")
}

/// The settings that `request` must do without, given its `messages`.
///
/// With a thinking budget, a turn that is under way must have begun with signed thinking. One that a fallback wrote,
/// or whose thinking was removed, is finished without.
pub(crate) fn settings_to_drop(request: Json<'_>, messages: Json<'_>) -> &'static [&'static str] {
    let [thinking, edits] = request.fields(["thinking", "context_management"]);
    if thinking.get("type").name() != "enabled" {
        return &[];
    }
    let (mut began_with_thinking, mut is_foreign) = (None, false);
    for message in messages.items() {
        let [role, content] = message.fields(["role", "content"]);
        match role.name() {
            "assistant" => {
                began_with_thinking.get_or_insert_with(|| content.items().next().is_some_and(is_thinking));
                is_foreign = content.items().any(|block| block.get("id").name().contains(MARK));
            }
            "user" if !content.items().any(|block| (GRAMMAR.result)(block).is_some()) => {
                (began_with_thinking, is_foreign) = (None, false);
            }
            _ => {}
        }
    }
    match began_with_thinking == Some(false) || is_foreign {
        true if edits.raw().contains("clear_thinking") => &["thinking", "context_management"],
        true => &["thinking"],
        false => &[],
    }
}
