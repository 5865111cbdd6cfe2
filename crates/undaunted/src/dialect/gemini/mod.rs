//! Gemini's `generateContent`.

pub(super) mod content;
pub(super) mod history;
pub(super) mod request;
