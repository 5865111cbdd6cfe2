//! The rules that keep a write from happening twice.
//!
//! A write is recorded before it is sent and after it ends. This module decides what those records
//! allow, with no I/O and no clock; a [`Store`](crate::store::Store) keeps them. The answer to "may
//! this write run again?" is the function `claim`, in `rules.rs`.

mod arguments;
pub(crate) mod endings;
mod history;
pub(crate) mod nesting;
mod outcome;
pub(crate) mod presence;
pub(crate) mod record;
mod refusal;
pub(crate) mod retention;
pub(crate) mod rules;
mod settlement;
#[cfg(test)]
mod tests;
pub(crate) mod time;
mod unknown;
mod write;

pub use arguments::KeptArguments;
pub use history::{HistoryEntry, HistoryFilter, WriteState};
pub(crate) use outcome::Ending;
pub use outcome::{Receipt, Resolution};
pub use refusal::{Refusal, without_operator_text};
pub use settlement::{Attribution, Finding, Settlement};
pub use unknown::UnknownWrite;
pub use write::Write;
