//! The history of a `generateContent` request.

use crate::dialect::conversation::history::{Entry, Role};
use crate::dialect::conversation::{Layout, estimate};
use crate::dialect::json::Json;

pub(crate) const LAYOUT: Layout =
    Layout { keys: &["contents"], entry, after_cut: |message, out| out.raw(message.raw()) };

/// Gemini's responses directly follow their calls and need carry no ids, so the order links them.
fn entry(content: Json<'_>) -> Entry {
    let [role, parts] = content.fields(["role", "parts"]);
    let role = match role.name() {
        "model" => Role::Assistant,
        _ if parts.items().any(|part| part.get("function_response").is_present()) => Role::Tool,
        _ => Role::User,
    };
    Entry::new(role, estimate(content))
}
