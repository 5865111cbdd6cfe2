//! Providers signal the same few failures in many ways, and this is the one place that knows them.
//!
//! [`classify`] reads a whole response from any provider. A [`StreamReader`] reads a stream event by
//! event, and [`Dialect::compact`] shortens a request that is too long.
//!
//! ```
//! use std::time::{Duration, SystemTime};
//! use undaunted::{Kind, dialect};
//!
//! let body = br#"{"error": {"message": "Slow down, and try again in 1.5s."}}"#;
//! let failure = dialect::classify(429, &Default::default(), body, SystemTime::now()).unwrap();
//! assert_eq!(failure.kind, Kind::RateLimited);
//! assert_eq!(failure.wait_hint, Some(Duration::from_millis(1500)));
//! ```

mod answer;
mod anthropic;
mod compact;
mod evidence;
mod gemini;
mod hint;
pub mod history;
mod json;
mod json_rpc;
mod openai;
mod response;
mod rules;
mod stream;
mod tokens;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use compact::estimate_tokens;
pub use json_rpc::classify_json_rpc;
pub use response::{Reading, classify, classify_http, read};
pub use rules::{classify_code, classify_error};
pub use stream::{Event, StreamReader};

/// How far to shorten a history.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Budget {
    /// The target refused it as too long, by an amount that is not known: aim for half.
    Overflow,
    /// Aim for this many tokens at most.
    Tokens(u64),
}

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
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
