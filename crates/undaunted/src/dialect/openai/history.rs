//! The history of a Chat Completions or Responses request.

use crate::dialect::conversation::history::{Entry, Role};
use crate::dialect::conversation::{Layout, estimate};
use crate::dialect::json::Json;

pub(crate) const LAYOUT: Layout =
    Layout { keys: &["messages", "input"], entry, after_cut: |message, out| out.raw(message.raw()) };

/// Later turns rest on these: a summary of all before it, and the tools that a search loaded.
const PINNED: &[&str] = &["compaction", "tool_search_output"];

/// A Chat Completions message, or an item of a Responses input.
fn entry<'a>(message: Json<'a>) -> Entry {
    let [kind, role, calls, id, call_id, tool_call_id, approval_id] =
        message.fields(["type", "role", "tool_calls", "id", "call_id", "tool_call_id", "approval_request_id"]);
    let kind = kind.name();
    let role = match role.name() {
        "system" | "developer" => Role::System,
        "user" => Role::User,
        "tool" | "function" => Role::Tool,
        "" if kind.ends_with("_output") || kind.ends_with("_response") => Role::Tool,
        "" if !is_turn(kind) => Role::System,
        _ => Role::Assistant,
    };
    let entry = Entry::new(role, estimate(message)).with_pinned(PINNED.contains(&kind));
    let text = |id: Json<'a>| Some(id.text()?.0);
    match role {
        Role::Tool => entry.with_results([tool_call_id, call_id, approval_id].into_iter().filter_map(text)),
        _ => entry
            .with_calls(calls.items().map(|call| call.get("id")).chain([call_id, id]).filter_map(text))
            .with_results(text(approval_id)),
    }
}

/// Whether an item is something that the model said. Any other, such as one that withdraws a tool, governs what follows.
fn is_turn(kind: &str) -> bool {
    matches!(kind, "" | "message" | "reasoning" | "item_reference" | "compaction" | "program")
        || kind.ends_with("_call")
        || kind.ends_with("_request")
}
