//! The formats and APIs that we know, and which provider's module speaks each.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::conversation::{Budget, Layout};
use super::json::Object;
use super::{anthropic, gemini, openai};

/// The wire format of a model API.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Dialect {
    /// OpenAI's Chat Completions and Responses, and the many servers that imitate them.
    OpenAi,
    /// Anthropic's Messages.
    Anthropic,
    /// Gemini's `generateContent`, on Vertex too.
    Gemini,
}

impl Dialect {
    /// The name used in settings.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
        }
    }

    /// Drops the oldest turns from a JSON request, and leaves the rest of it as it was.
    ///
    /// Anthropic's thinking blocks after the cut go too, since their signatures cover what was dropped.
    ///
    /// A [`Budget::Tokens`] covers the whole request, with its tools and system prompt, as
    /// [`estimate_tokens`](crate::dialect::estimate_tokens) counts it. `None` means that nothing was dropped: the
    /// request fits, holds no history, or holds only what must stay.
    pub fn compact(self, request: &[u8], budget: Budget) -> Option<Vec<u8>> {
        self.layout().compact(request, budget)
    }

    /// Drops the oldest turns from a list of messages, and says whether it dropped any.
    pub fn compact_messages(self, messages: &mut Vec<Value>, budget: Budget) -> bool {
        self.layout().compact_messages(messages, budget)
    }

    fn layout(self) -> Layout {
        match self {
            Self::OpenAi => openai::history::LAYOUT,
            Self::Anthropic => anthropic::history::LAYOUT,
            Self::Gemini => gemini::history::LAYOUT,
        }
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// An API through which a model is asked to generate. Each answers and streams in its own shape.
///
/// It is exhaustive, because code that writes these shapes has no sound default for a new one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    /// OpenAI's Chat Completions.
    Chat,
    /// OpenAI's older Completions.
    Completions,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Messages,
    /// Gemini's `generateContent`.
    Gemini,
}

impl Api {
    /// The format that it belongs to.
    pub const fn dialect(self) -> Dialect {
        match self {
            Self::Chat | Self::Completions | Self::Responses => Dialect::OpenAi,
            Self::Messages => Dialect::Anthropic,
            Self::Gemini => Dialect::Gemini,
        }
    }

    /// The API that is asked at a path with this ending.
    #[doc(hidden)]
    pub fn at_path(path: &str) -> Option<Self> {
        const ENDINGS: [(&str, Api); 6] = [
            ("/chat/completions", Api::Chat),
            ("/completions", Api::Completions),
            ("/responses", Api::Responses),
            ("/messages", Api::Messages),
            (":generateContent", Api::Gemini),
            (":streamGenerateContent", Api::Gemini),
        ];
        ENDINGS.into_iter().find_map(|(ending, api)| path.ends_with(ending).then_some(api))
    }

    /// Whether the request has the provider do something that must not be done twice.
    #[doc(hidden)]
    pub fn is_write(self, request: &Object<'_>) -> bool {
        match self {
            Self::Chat | Self::Completions | Self::Responses => openai::request::is_write(request),
            Self::Messages => anthropic::request::is_write(request),
            Self::Gemini => gemini::request::is_write(request),
        }
    }

    /// Whether the request names something that only its own provider holds, or starts something to be fetched from it.
    #[doc(hidden)]
    pub fn is_bound_to_provider(self, request: &Object<'_>) -> bool {
        match self {
            Self::Completions => false,
            Self::Chat => openai::request::is_chat_bound(request),
            Self::Responses => openai::request::is_response_bound(request),
            Self::Messages => anthropic::request::is_bound(request),
            Self::Gemini => gemini::request::is_bound(request),
        }
    }
}
