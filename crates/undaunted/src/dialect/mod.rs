//! Providers signal the same few failures in many ways, and this is the one place that knows them.
//!
//! [`classify`] reads a whole response from any provider, and [`Generation`] one that must hold a model's
//! answer. A [`StreamReader`] reads a stream event by event. [`Rules`] are what a user adds, and
//! [`Dialect::compact`] shortens a request that is too long.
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

// Each group imports only from itself and the groups above it.
mod hint;
#[doc(hidden)]
pub mod json;
mod rate_limits;
pub(crate) mod sse;
mod tokens;

mod conversation;
mod json_rpc;
mod progress;
mod rules;

mod anthropic;
mod gemini;
mod openai;

mod api;
mod chunk;
mod document;
mod error_response;
mod reader;
mod response;
mod success;

#[doc(hidden)]
pub mod translate;

pub use api::{Api, Dialect};
pub use chunk::{Chunk, ToolCallFragment};
pub use conversation::{Budget, estimate_request_tokens, estimate_tokens, history};
pub use error_response::classify_http;
pub use json_rpc::classify_json_rpc;
pub use rate_limits::rate_limits;
pub use reader::{Event, StreamReader};
pub use response::{Generation, classify, read};
pub(crate) use rules::cut_short;
pub use rules::{InvalidRule, Rule, Rules, classify_code, classify_error, no_answer};
pub use success::Reading;
