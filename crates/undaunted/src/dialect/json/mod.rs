//! Reads the few parts of a JSON document that matter, without building a tree of the rest.
//!
//! What is public here is shared with Undaunted's other crates, and is not part of the library's API.

mod cursor;
mod field;
mod object;
mod objects;
mod output;

pub(super) use cursor::{Json, Text, Token};
pub(super) use field::Field;
pub use object::{MAX_DEPTH, Object, Unreadable};
pub(super) use objects::Objects;
pub(super) use output::{Out, Put, escape, escape_json, members, put};
