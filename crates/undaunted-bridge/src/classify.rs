//! What the engine knows of providers' errors, requests and histories.

use std::time::SystemTime;

use http::{HeaderMap, HeaderName, HeaderValue};
use undaunted::dialect::history::{self, Entry, Role};
use undaunted::dialect::json::Object;
use undaunted::dialect::translate::{self, Faults};
use undaunted::dialect::{self, Api, Budget, Dialect, Generation};
pub use undaunted::dialect::{classify_code, classify_error, no_answer};
use undaunted::{Failure, Kind};

use crate::error::InvalidInput;

/// A response's headers, as names and values. Any that HTTP does not allow are ignored.
pub type Headers = [(String, String)];

/// A message's role, its tokens, and the ids of the tool calls that it makes and answers.
pub type Message = (Role, u64, Vec<String>, Vec<String>);

/// Classifies a response that a client has raised as an error.
///
/// A model's SDK sends valid JSON, so a response `from_model` that says otherwise is retried.
pub fn classify_response(status: u16, headers: &Headers, body: &[u8], from_model: bool) -> Option<Failure> {
    let (headers, now) = (header_map(headers), SystemTime::now());
    if from_model {
        Generation::default().read(status, &headers, body, now).failure
    } else {
        dialect::classify_http(status, &headers, body, now)
    }
}

/// The kind of failure with this name.
pub fn kind(name: &str) -> Result<Kind, InvalidInput> {
    serde_json::from_value(name.into()).map_err(|error| InvalidInput::of("kind", error))
}

/// What a request to a model asks of its provider.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub struct RequestFacts {
    /// The provider does something that must not be done twice, as a hosted tool may.
    pub is_write: bool,
    /// It names something that only its own provider holds, so no fallback can serve it.
    pub is_bound: bool,
    /// A guess at its input tokens.
    pub tokens: u64,
}

/// Reads the JSON of a request, or of some of its fields. With no `dialect`, only its size is known.
pub fn read_request(dialect: Option<Dialect>, request: &[u8]) -> RequestFacts {
    let apis = [Api::Chat, Api::Responses, Api::Messages, Api::Gemini];
    let fields = Object::parse(request).ok();
    let in_any_api = |holds: fn(Api, &Object<'_>) -> bool| {
        fields.as_ref().is_some_and(|it| apis.iter().any(|api| Some(api.dialect()) == dialect && holds(*api, it)))
    };
    RequestFacts {
        is_write: in_any_api(Api::is_write),
        is_bound: in_any_api(Api::is_bound_to_provider),
        tokens: dialect::estimate_request_tokens(request),
    }
}

/// The indices of the messages to keep, once a target has refused them all as too long.
pub fn keep_history(messages: Vec<Message>) -> Vec<usize> {
    let entry = |(role, tokens, calls, results)| Entry::new(role, tokens).with_calls(calls).with_results(results);
    history::keep(&messages.into_iter().map(entry).collect::<Vec<_>>(), Budget::Overflow)
}

/// If an error blames a history: whether for empty text, and whether for its reasoning.
pub fn history_faults(error: &str) -> Option<(bool, bool)> {
    Faults::named_in(error).map(|faults| (faults.empty, faults.reasoning))
}

/// The request with its calls and results paired up, and without those of the other two faults that are asked for.
/// `None` if it has none of them.
pub fn repair_history(api: Api, request: &[u8], error: &str, (empty, reasoning): (bool, bool)) -> Option<Vec<u8>> {
    let mut faults = Faults::UNPAIRED;
    (faults.empty, faults.reasoning) = (empty, reasoning);
    translate::repair(api, request, faults, error)
}

pub(crate) fn header_map(headers: &Headers) -> HeaderMap {
    let header =
        |(name, value): &(String, String)| HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
    headers.iter().filter_map(header).collect()
}
