//! OpenAI's Chat Completions and Responses, and the many servers that imitate them.

pub(super) mod chat;
pub(super) mod chat_format;
pub(super) mod history;
pub(super) mod request;
pub(super) mod responses;
pub(super) mod responses_format;
mod shared;
