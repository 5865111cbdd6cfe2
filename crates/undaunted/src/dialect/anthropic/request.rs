//! What makes a request more than a question: effects that the provider carries out, and state that it holds.

use crate::dialect::json::Object;
use crate::dialect::rules::{is_harmless_tool, unusual_tools};

pub(crate) fn is_write(request: &Object<'_>) -> bool {
    let has_effects = |tool: &Object<'_>| tool.text("type").is_some_and(|kind| !is_harmless_tool(&kind));
    let blocks = request.objects_with("messages", &["\"tool_addition\""]).flat_map(|it| it.objects("content"));
    let added = blocks.flat_map(|block| block.objects("tool")).flat_map(|tool| tool.objects("definition"));
    request.has("mcp_servers") || unusual_tools(request).chain(added).any(|tool| has_effects(&tool))
}

pub(crate) fn is_bound(request: &Object<'_>) -> bool {
    // Only these keys are followed, since a tool's own arguments may have a `file_id` too.
    let names_a_file = |message: Object<'_>| message.any_within(&["content", "source"], &|part| part.has("file_id"));
    request.has_any(&["container", "thread", "fallback_credit_token"])
        || request.objects("resumption").any(|resumption| resumption.has("token"))
        || request.objects_with("messages", &["file_id"]).any(names_a_file)
}
