//! Reads the few parts of a JSON document that matter, without building a tree of the rest.
//!
//! What is public here is shared with Undaunted's other crates, and is not part of the library's API.

mod field;
mod object;
mod objects;

pub(super) use field::Field;
pub use object::{MAX_DEPTH, Object, Unreadable};
pub(super) use objects::Objects;
