//! How large a conversation is, and how large it may be.

use memchr::{memchr, memchr2, memmem};
use serde_json::Value;

use crate::dialect::json::{Json, Text, Token};

const BYTES_PER_TOKEN: u64 = 4;
/// What an image or file costs, roughly. The length of its Base64 says little about that.
const ATTACHMENT_TOKENS: u64 = 1500;

/// How far to shorten a history.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Budget {
    /// The target refused it as too long, by an amount that is not known: aim for half.
    Overflow,
    /// Aim for this many tokens at most.
    Tokens(u64),
}

/// Guesses the tokens in a message or a request: one for four bytes, and 1,500 for an attachment.
///
/// No tokenizer is involved, so leave a margin below a model's real limit.
pub fn estimate_tokens(json: &Value) -> u64 {
    estimate(Json::written(&json.to_string()))
}

/// As [`estimate_tokens`], in one pass over the text.
pub(crate) fn estimate(json: Json<'_>) -> u64 {
    let (mut tokens, mut key) = (0, None);
    for token in json.tokens() {
        tokens += match (token, key.take()) {
            (Token::Key(name), _) => of_text(*key.insert(name)),
            (Token::String(text), Some(key)) if is_attachment(key, text) => of_text(text).min(ATTACHMENT_TOKENS),
            (Token::String(text), _) => of_text(text) + 1,
            (Token::Other, _) => 1,
            (Token::List, _) => 0,
        };
    }
    tokens
}

fn of_text(text: Text<'_>) -> u64 {
    (text.decoded_len() as u64).div_ceil(BYTES_PER_TOKEN)
}

fn is_attachment(Text(key): Text<'_>, Text(text): Text<'_>) -> bool {
    (matches!(key, "data" | "file_data") || text.starts_with("data:")) && !text.contains(' ')
}

/// Guesses a request's input tokens much as [`estimate_tokens`] does, but without parsing it.
pub fn estimate_request_tokens(request: &[u8]) -> u64 {
    const ATTACHMENT_BYTES: usize = (ATTACHMENT_TOKENS * BYTES_PER_TOKEN) as usize;
    let (mut rest, mut uncounted) = (request, 0);
    // Base64 comes in a `data:` URL, or under a key that ends in `data`.
    while rest.len() > ATTACHMENT_BYTES
        && let Some(mark) = memmem::find(rest, b"data")
    {
        rest = &rest[mark + "data".len()..];
        let opening = rest.iter().take_while(|byte| b"\": ".contains(byte)).count();
        rest = &rest[opening..];
        if rest.get(..ATTACHMENT_BYTES).is_some_and(|start| memchr2(b' ', b'"', start).is_none()) {
            let length = memchr(b'"', rest).unwrap_or(rest.len());
            uncounted += length - ATTACHMENT_BYTES;
            rest = &rest[length..];
        }
    }
    ((request.len() - uncounted) as u64).div_ceil(BYTES_PER_TOKEN)
}
