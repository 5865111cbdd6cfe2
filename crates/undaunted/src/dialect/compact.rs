//! Compacts a request or a list of messages in each dialect, by the rules of [`history`].

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::history::{self, Entry, Role};
use super::json::Field;
use super::{Budget, Dialect};

const BYTES_PER_TOKEN: u64 = 4;
/// What an image or file costs, roughly. The length of its Base64 says little about that.
const ATTACHMENT_TOKENS: u64 = 1500;

#[derive(Default, Deserialize)]
#[serde(default, bound = "'de: 'a")]
struct Request<'a> {
    messages: Field<'a>,
    input: Field<'a>,
    contents: Field<'a>,
}

impl Dialect {
    /// Drops the oldest turns from a JSON request, and leaves the rest of it as it was.
    ///
    /// Anthropic's thinking blocks after the cut go too, since their signatures cover what was dropped.
    ///
    /// A [`Budget::Tokens`] covers the whole request, with its tools and system prompt, as
    /// [`estimate_tokens`] counts it. `None` means that nothing was dropped: the request fits, holds no
    /// history, or holds only what must stay.
    pub fn compact(self, request: &[u8], budget: Budget) -> Option<Vec<u8>> {
        let request = str::from_utf8(request).ok()?;
        let fields: Request<'_> = serde_json::from_str(request).ok()?;
        let list = match self {
            Self::OpenAi if !fields.messages.is_present() => fields.input,
            Self::OpenAi | Self::Anthropic => fields.messages,
            Self::Gemini => fields.contents,
        };
        let (texts, messages): (Vec<&RawValue>, Vec<Value>) = (list.parse()?, list.parse()?);
        // The list borrows from the request, so its address gives its place there.
        let start = list.json().as_ptr().addr() - request.as_ptr().addr();
        let (before, after) = (&request[..start], &request[start + list.json().len()..]);
        let budget = match budget {
            Budget::Tokens(limit) => {
                let rest = serde_json::from_str(&format!("{before}[]{after}")).ok()?;
                Budget::Tokens(limit.saturating_sub(estimate_tokens(&rest)))
            }
            Budget::Overflow => budget,
        };
        let text = |(index, changed): (usize, Option<Value>)| match changed {
            Some(message) => Cow::Owned(message.to_string()),
            None => Cow::Borrowed(texts[index].get()),
        };
        let kept: Vec<Cow<'_, str>> = self.keep(&messages, budget).map(text).collect();
        (kept.len() < texts.len()).then(|| format!("{before}[{}]{after}", kept.join(",")).into_bytes())
    }

    /// Drops the oldest turns from a list of messages, and says whether it dropped any.
    pub fn compact_messages(self, messages: &mut Vec<Value>, budget: Budget) -> bool {
        let (kept, before): (Vec<_>, _) = (self.keep(messages, budget).collect(), messages.len());
        *messages =
            kept.into_iter().map(|(index, changed)| changed.unwrap_or_else(|| messages[index].take())).collect();
        messages.len() < before
    }

    /// The index of each message to keep, and its new form if it must change.
    fn keep(self, messages: &[Value], budget: Budget) -> impl Iterator<Item = (usize, Option<Value>)> {
        let entry = match self {
            Self::OpenAi => openai_entry,
            Self::Anthropic => anthropic_entry,
            Self::Gemini => gemini_entry,
        };
        let entries: Vec<Entry> = messages.iter().map(entry).collect();
        history::keep(&entries, budget).into_iter().enumerate().map(move |(place, index)| {
            // Anthropic binds thinking to all that came before it, and may refuse it once that has changed.
            let is_stale = self == Self::Anthropic && place < index;
            (index, is_stale.then(|| without_thinking(&messages[index])).flatten())
        })
    }
}

/// Guesses the tokens in a message or a request: one for four bytes, and 1,500 for an attachment.
///
/// No tokenizer is involved, so leave a margin below a model's real limit.
pub fn estimate_tokens(json: &Value) -> u64 {
    let of_text = |text: &str| (text.len() as u64).div_ceil(BYTES_PER_TOKEN);
    let is_attachment = |key: &str, text: &str| {
        (matches!(key, "data" | "file_data") || text.starts_with("data:")) && !text.contains(' ')
    };
    let of_field = |(key, value): (&String, &Value)| match value {
        Value::String(text) if is_attachment(key, text) => of_text(key) + of_text(text).min(ATTACHMENT_TOKENS),
        _ => of_text(key) + estimate_tokens(value),
    };
    match json {
        Value::String(text) => of_text(text) + 1,
        Value::Array(items) => items.iter().map(estimate_tokens).sum(),
        Value::Object(fields) => fields.iter().map(of_field).sum::<u64>() + 1,
        _ => 1,
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A Chat Completions message, or an item of a Responses input.
fn openai_entry(message: &Value) -> Entry {
    let kind = message["type"].as_str().unwrap_or("");
    let role = match message["role"].as_str() {
        Some("system" | "developer") => Role::System,
        Some("user") => Role::User,
        Some("tool" | "function") => Role::Tool,
        None if kind.ends_with("_output") || kind.ends_with("_response") => Role::Tool,
        _ => Role::Assistant,
    };
    let entry = Entry::new(role, estimate_tokens(message)).with_pinned(kind == "compaction");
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

fn anthropic_entry(message: &Value) -> Entry {
    let has = |kind: &str| items(&message["content"]).any(|block| block["type"] == kind);
    let role = match message["role"].as_str() {
        Some("system") => Role::System,
        Some("user") if has("tool_result") => Role::Tool,
        Some("user") => Role::User,
        _ => Role::Assistant,
    };
    let ids = |key| items(&message["content"]).filter_map(move |block| block[key].as_str());
    let entry = Entry::new(role, estimate_tokens(message)).with_pinned(has("compaction"));
    entry.with_calls(ids("id")).with_results(ids("tool_use_id"))
}

/// The message without its thinking blocks, if it has some and something else too.
fn without_thinking(message: &Value) -> Option<Value> {
    let is_thinking = |block: &&Value| block["type"] == "thinking" || block["type"] == "redacted_thinking";
    let (thinking, rest): (Vec<&Value>, Vec<&Value>) = items(&message["content"]).partition(is_thinking);
    (!thinking.is_empty() && !rest.is_empty()).then(|| {
        let mut message = message.clone();
        message["content"] = rest.into_iter().cloned().collect();
        message
    })
}

/// Gemini's responses directly follow their calls and need carry no ids, so the order links them.
fn gemini_entry(content: &Value) -> Entry {
    let is_response = |part: &Value| part.get("functionResponse").or(part.get("function_response")).is_some();
    let role = match content["role"].as_str() {
        Some("model") => Role::Assistant,
        _ if items(&content["parts"]).any(is_response) => Role::Tool,
        _ => Role::User,
    };
    Entry::new(role, estimate_tokens(content))
}
