//! The history of a Chat Completions or Responses request.

use serde_json::Value;

use crate::dialect::conversation::history::{Entry, Role};
use crate::dialect::conversation::{Layout, estimate_tokens, items};

pub(crate) const LAYOUT: Layout = Layout { keys: &["messages", "input"], entry, after_cut: |_| None };

/// Later turns rest on these: a summary of all before it, and the tools that a search loaded.
const PINNED: &[&str] = &["compaction", "tool_search_output"];

/// A Chat Completions message, or an item of a Responses input.
fn entry(message: &Value) -> Entry {
    let kind = message["type"].as_str().unwrap_or("");
    let role = match message["role"].as_str() {
        Some("system" | "developer") => Role::System,
        Some("user") => Role::User,
        Some("tool" | "function") => Role::Tool,
        None if kind.ends_with("_output") || kind.ends_with("_response") => Role::Tool,
        None if !is_turn(kind) => Role::System,
        _ => Role::Assistant,
    };
    let entry = Entry::new(role, estimate_tokens(message)).with_pinned(PINNED.contains(&kind));
    let ids = |keys: &'static [&str]| keys.iter().filter_map(|key| message[key].as_str());
    match role {
        Role::Tool => entry.with_results(ids(&["tool_call_id", "call_id", "approval_request_id"])),
        _ => entry
            .with_calls(
                items(&message["tool_calls"]).filter_map(|call| call["id"].as_str()).chain(ids(&["call_id", "id"])),
            )
            .with_results(ids(&["approval_request_id"])),
    }
}

/// Whether an item is something that the model said. Any other, such as one that withdraws a tool, governs what follows.
fn is_turn(kind: &str) -> bool {
    matches!(kind, "" | "message" | "reasoning" | "item_reference" | "compaction" | "program")
        || kind.ends_with("_call")
        || kind.ends_with("_request")
}
