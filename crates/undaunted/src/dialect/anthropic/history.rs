//! The history of a Messages request.

use crate::dialect::conversation::history::{Entry, Role};
use crate::dialect::conversation::{Layout, estimate};
use crate::dialect::json::{Json, Out, members, put};

pub(crate) const LAYOUT: Layout = Layout { keys: &["messages"], entry, after_cut: without_thinking };

/// Blocks that govern what follows them, in whosever message they stand.
const PINNED: &[&str] = &["compaction", "tool_addition", "tool_removal", "mcp_tool_listing"];

fn entry(message: Json<'_>) -> Entry {
    let [role, content] = message.fields(["role", "content"]);
    let has = |kinds: &[&str]| content.items().any(|block| kinds.contains(&block.get("type").name()));
    let role = match role.name() {
        "system" => Role::System,
        "user" if has(&["tool_result"]) => Role::Tool,
        "user" => Role::User,
        _ => Role::Assistant,
    };
    let ids = |key| content.items().filter_map(move |block| Some(block.get(key).text()?.0));
    Entry::new(role, estimate(message)).with_pinned(has(PINNED)).with_calls(ids("id")).with_results(ids("tool_use_id"))
}

/// Writes the message without its thinking blocks, if it has something else too. Anthropic binds thinking to all that
/// came before it, and may refuse it once that has changed.
fn without_thinking(message: Json<'_>, out: &mut Out) {
    let content = message.get("content");
    if !content.items().any(is_thinking) || content.items().all(is_thinking) {
        return out.raw(message.raw());
    }
    put!(out, {
        |out| {
            out.members_without(message, &["content"]);
            members!(out, "content": (Vec::from_iter(content.items().filter(|block| !is_thinking(*block)))));
        }
    });
}

pub(super) fn is_thinking(block: Json<'_>) -> bool {
    matches!(block.get("type").name(), "thinking" | "redacted_thinking")
}
