//! The events that we add to a stream. What of the target's own the client may see is for `undaunted::stream` to say.

mod aliases;
mod error_event;
mod event;
mod identity;
mod keep_alive;

pub(super) use aliases::Aliases;
pub(super) use error_event::{error_document, error_event};
pub(super) use keep_alive::KeepAlive;
