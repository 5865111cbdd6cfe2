//! What makes a request more than a question: effects that the provider carries out, and state that it holds.

use crate::dialect::json::Object;
use crate::dialect::rules::{is_harmless_tool, unusual_tools};

pub(crate) fn is_write(request: &Object<'_>) -> bool {
    request.is_true("background")
        || request.has_any(&["conversation", "mcp_servers"])
        || declared_tools(request).any(|tool| tool.any_within(TOOL_LISTS, &has_effects))
}

pub(crate) fn is_chat_bound(request: &Object<'_>) -> bool {
    let mut messages = request.objects_with("messages", &["file_id", "\"audio\""]);
    messages.any(|message| message.has("audio") || names_a_file(&message))
}

pub(crate) fn is_response_bound(request: &Object<'_>) -> bool {
    request.has_any(&["previous_response_id", "conversation", "prompt"])
        || request.is_true("background")
        || declared_tools(request).any(|tool| tool.any_within(TOOL_LISTS, &uses_stored_data))
        || request.objects_with("input", &["\"id\"", "\"compaction\""]).any(|item| is_reference(&item))
        || request.objects_with("input", &["file_id"]).any(|item| names_a_file(&item))
}

/// Where a namespace, or a change of configuration, lists further tools.
const TOOL_LISTS: &[&str] = &["tools", "add", "replace"];

/// The request's own tools, and those that items of its input add.
fn declared_tools<'a>(request: &Object<'a>) -> impl Iterator<Item = Object<'a>> + use<'a> {
    // A listing only repeats what an MCP server offered in an earlier turn.
    let is_declaration = |item: &Object<'_>| item.text("type").is_none_or(|kind| kind != "mcp_list_tools");
    let items = request.objects_with("input", &["\"tools\""]).filter(is_declaration);
    unusual_tools(request).chain(items.flat_map(|item| item.objects("tools")))
}

fn has_effects(tool: &Object<'_>) -> bool {
    let kind = tool.text("type").unwrap_or_default();
    let is_harmless = match &*kind {
        "shell" | "code_interpreter" => tool.objects("environment").chain(tool.objects("container")).all(|place| {
            // A container that already exists has a network policy that the request does not show.
            let is_offline = |policy: Object<'_>| policy.text("type").is_some_and(|kind| kind == "disabled");
            !place.has("container_id") && place.objects("network_policy").all(is_offline)
        }),
        kind => is_harmless_tool(kind),
    };
    !is_harmless
}

fn uses_stored_data(tool: &Object<'_>) -> bool {
    let mut places = tool.objects("container").chain(tool.objects("environment"));
    tool.has("vector_store_ids")
        || tool.text("container").is_some()
        || places.any(|place| place.has_any(&["file_ids", "container_id"]))
}

/// Follows only the keys under which files are put, since a tool's own arguments may have a `file_id` too.
fn names_a_file(message: &Object<'_>) -> bool {
    message.any_within(&["content", "output", "file"], &|part| part.has("file_id"))
}

/// An item that stands for a stored one, or for reasoning that only the provider can read.
fn is_reference(item: &Object<'_>) -> bool {
    match item.text("type").as_deref() {
        Some("item_reference" | "compaction") => true,
        Some("reasoning") => item.has("id") && !item.has("encrypted_content"),
        Some(_) => false,
        None => item.has("id") && !item.has("role"),
    }
}
