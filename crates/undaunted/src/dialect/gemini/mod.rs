//! Gemini's `generateContent`.

pub(super) mod content;
pub(super) mod format;
pub(super) mod history;
pub(super) mod request;
