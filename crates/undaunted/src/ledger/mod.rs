//! The rules that keep a write from happening twice.
//!
//! A write is recorded before it is sent and after it ends. This module decides what those records
//! allow, with no I/O and no clock; a [`Store`](crate::store::Store) keeps them. The answer to "may
//! this write run again?" is the function `claim`, in `rules.rs`.

mod arguments;
pub(crate) mod endings;
mod outcome;
pub(crate) mod presence;
pub(crate) mod record;
pub(crate) mod retention;
pub(crate) mod rules;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use outcome::Ending;
pub use outcome::{Receipt, Refusal, Resolution, UnknownWrite};
pub use write::Write;
