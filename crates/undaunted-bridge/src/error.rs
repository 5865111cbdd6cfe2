//! The one way in which a binding's request can be refused.

use std::fmt::Display;

/// Something that a user or a binding gave cannot be used. The message is for the user.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidInput(String);

impl InvalidInput {
    pub(crate) fn new(problem: impl Display) -> Self {
        Self(problem.to_string())
    }

    pub(crate) fn of(name: &str, problem: impl Display) -> Self {
        Self(format!("`{name}`: {problem}"))
    }
}
