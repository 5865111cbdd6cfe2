//! The history of a `generateContent` request.

use serde_json::Value;

use crate::dialect::conversation::history::{Entry, Role};
use crate::dialect::conversation::{Layout, estimate_tokens, items};

pub(crate) const LAYOUT: Layout = Layout { keys: &["contents"], entry, after_cut: |_| None };

/// Gemini's responses directly follow their calls and need carry no ids, so the order links them.
fn entry(content: &Value) -> Entry {
    let is_response = |part: &Value| part.get("functionResponse").or(part.get("function_response")).is_some();
    let role = match content["role"].as_str() {
        Some("model") => Role::Assistant,
        _ if items(&content["parts"]).any(is_response) => Role::Tool,
        _ => Role::User,
    };
    Entry::new(role, estimate_tokens(content))
}
