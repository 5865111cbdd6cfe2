//! Why a request cannot be put to a target without changing its meaning.

use std::fmt;

/// What a request has that a target cannot be given. It quotes nothing of a prompt, so it is safe to log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Untranslatable(String);

pub(crate) type Result<T = ()> = std::result::Result<T, Untranslatable>;

/// The reason for a history in which calls and results do not pair up.
const UNPAIRED: &str = "a tool call without its result, or a result without its call";

impl Untranslatable {
    pub(crate) fn new(what: impl Into<String>) -> Self {
        Self(what.into())
    }

    /// Such as ``the tool `web_search` ``. The request chose the name, so it is shown only if it is plainly one.
    pub(crate) fn named(noun: &str, name: &str) -> Self {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-/.+".contains(&byte);
        Self(format!("{noun} `{}`", if name.len() <= 48 && name.bytes().all(is_plain) { name } else { "…" }))
    }

    pub(crate) fn unpaired() -> Self {
        Self::new(UNPAIRED)
    }

    /// Whether a repair of the history would remove this obstacle.
    pub fn is_broken_history(&self) -> bool {
        self.0 == UNPAIRED
    }
}

impl fmt::Display for Untranslatable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the request has {}, which cannot be translated for this target", self.0)
    }
}

impl std::error::Error for Untranslatable {}

/// Refuses a request that has `what`.
pub(crate) fn refuse_if(has_it: bool, what: &str) -> Result {
    if has_it { Err(Untranslatable::new(what)) } else { Ok(()) }
}
