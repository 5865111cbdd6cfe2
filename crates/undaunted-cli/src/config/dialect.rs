//! The formats in which clients and targets speak.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Dialect {
    OpenAi,
    Anthropic,
    Gemini,
    /// Any other API.
    Http,
}

impl Dialect {
    /// Its name in the file, which is also that of its provider's own route.
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
            Self::Http => "http",
        }
    }

    /// The dialect of the provider whose own route has this name.
    pub(super) fn of_provider(route: &str) -> Option<Self> {
        [Self::OpenAi, Self::Anthropic, Self::Gemini].into_iter().find(|dialect| dialect.as_str() == route)
    }
}
