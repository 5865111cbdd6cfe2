//! Which module reads and writes each API.

use crate::dialect::conversation::Format;
use crate::dialect::conversation::untranslatable::{Result, Untranslatable};
use crate::dialect::json::Out;
use crate::dialect::{Api, anthropic, gemini, openai};

pub(super) fn format(api: Api) -> Result<&'static Format> {
    match api {
        Api::Chat => Ok(&openai::chat_format::FORMAT),
        Api::Responses => Ok(&openai::responses_format::FORMAT),
        Api::Messages => Ok(&anthropic::format::FORMAT),
        Api::Gemini => Ok(&gemini::format::FORMAT),
        Api::Completions => Err(Untranslatable::new("a bare prompt in place of messages")),
    }
}

/// Room for the rewriting of a request of this size. It seldom grows by more, and outgrowing the room doubles it.
pub(super) fn room_for(size: usize) -> Out {
    Out(String::with_capacity(size + size / 4 + 1024))
}

pub(super) fn into_bytes(Out(mut text): Out) -> Vec<u8> {
    text.shrink_to_fit();
    text.into_bytes()
}
