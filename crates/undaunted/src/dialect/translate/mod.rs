//! Rewrites requests and answers: for another API, to mend a history, or to carry on a stream that was cut.
//!
//! This is shared with Undaunted's other crates, and is not part of the library's API.

mod continuation;
mod error;
mod formats;
mod mend;
mod request;
mod stored;
mod stream;

pub use continuation::Continuation;
pub use error::error_body;
pub use mend::{may_hold_fallback_marks, repair, with_members, without_fallback_marks};
pub use request::{Destination, Translation};
pub use stored::Stored;
pub use stream::{Broken, Translator};

pub use super::conversation::faults::Faults;
pub use super::conversation::names::MARK;
pub use super::conversation::recipient::Setting;
pub use super::conversation::repair::{LOST_CALL, UNKNOWN_OUTCOME};
pub use super::conversation::untranslatable::Untranslatable;
