//! A conversation in no provider's format: its size, and what to keep when it is too long.

mod budget;
mod compact;
pub mod history;

pub use budget::{Budget, estimate_request_tokens, estimate_tokens};
pub(super) use compact::{Layout, items};
