//! The history of a Messages request.

use serde_json::Value;

use crate::dialect::conversation::history::{Entry, Role};
use crate::dialect::conversation::{Layout, estimate_tokens, items};

pub(crate) const LAYOUT: Layout = Layout { keys: &["messages"], entry, after_cut: without_thinking };

/// Blocks that govern what follows them, in whosever message they stand.
const PINNED: &[&str] = &["compaction", "tool_addition", "tool_removal", "mcp_tool_listing"];

fn entry(message: &Value) -> Entry {
    let has = |kind: &str| items(&message["content"]).any(|block| block["type"] == kind);
    let role = match message["role"].as_str() {
        Some("system") => Role::System,
        Some("user") if has("tool_result") => Role::Tool,
        Some("user") => Role::User,
        _ => Role::Assistant,
    };
    let ids = |key| items(&message["content"]).filter_map(move |block| block[key].as_str());
    let entry = Entry::new(role, estimate_tokens(message)).with_pinned(PINNED.iter().copied().any(has));
    entry.with_calls(ids("id")).with_results(ids("tool_use_id"))
}

/// The message without its thinking blocks, if it has some and something else too. Anthropic binds thinking to all
/// that came before it, and may refuse it once that has changed.
fn without_thinking(message: &Value) -> Option<Value> {
    let is_thinking = |block: &&Value| block["type"] == "thinking" || block["type"] == "redacted_thinking";
    let (thinking, rest): (Vec<&Value>, Vec<&Value>) = items(&message["content"]).partition(is_thinking);
    (!thinking.is_empty() && !rest.is_empty()).then(|| {
        let mut message = message.clone();
        message["content"] = rest.into_iter().cloned().collect();
        message
    })
}
