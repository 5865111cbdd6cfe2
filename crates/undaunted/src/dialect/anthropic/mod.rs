//! Anthropic's Messages.

pub(super) mod format;
pub(super) mod history;
pub(super) mod messages;
pub(super) mod request;
