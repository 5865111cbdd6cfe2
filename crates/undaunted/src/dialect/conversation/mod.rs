//! A conversation in no provider's format. Translation, repair, continuation and compaction work on it.

// A request
pub(super) mod alternation;
pub(super) mod content;
pub(super) mod names;
pub(super) mod recipient;
pub(super) mod request;
pub(super) mod schema;
pub(super) mod turns;
pub(super) mod untranslatable;

// Its answer
pub(super) mod answer;
pub(super) mod events;
pub(super) mod overlap;

// A history that is broken, or too long
mod budget;
mod compact;
pub(super) mod faults;
pub mod history;
pub(super) mod pairs;
pub(super) mod repair;

pub(super) mod format;

pub(super) use budget::estimate;
pub use budget::{Budget, estimate_request_tokens, estimate_tokens};
pub(super) use compact::Layout;
pub(super) use format::Format;
