//! A client's request, kept whole so that it can be sent again, and what it asks for.

mod endpoint;
mod intake;
pub(super) mod json;
mod state;

use std::borrow::Cow;
use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, Method, StatusCode};
use undaunted::dialect;

pub(super) use endpoint::Api;
use endpoint::{Endpoint, model_in_path};
pub(super) use intake::{discard, gather};
use json::{Object, Unreadable};

use super::limits::{MAX_DEPTH, Share};
use super::outlet::FOREVER;
use super::problem::Problem;
use crate::config::{self, Dialect};
use crate::place::place;

pub(super) const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
const READ_TIMEOUT: HeaderName = HeaderName::from_static("x-stainless-read-timeout");
const TIMEOUT: HeaderName = HeaderName::from_static("x-stainless-timeout");
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug)]
pub(super) struct Inbound {
    pub(super) method: Method,
    /// What follows the route's prefix.
    pub(super) path: String,
    /// The client's paths begin with the route's name.
    pub(super) is_prefixed: bool,
    pub(super) query: Option<String>,
    pub(super) headers: HeaderMap,
    /// Our token was taken out of a header other than `Authorization`.
    pub(super) had_token_header: bool,
    pub(super) body: Bytes,
    pub(super) meaning: Meaning,
    /// Counts it among the calls in progress.
    pub(super) _place: Share,
}

#[derive(Debug, Default)]
pub(super) struct Meaning {
    /// Set for generation.
    pub(super) api: Option<Api>,
    /// Generation that is answered with server-sent events.
    pub(super) is_stream: bool,
    pub(super) is_write: bool,
    /// It may go to a fallback, and have its model rewritten.
    pub(super) is_portable: bool,
    pub(super) model: Option<String>,
    /// Where the model lies: in the path for Gemini, and otherwise in the body.
    model_span: Option<Range<usize>>,
    /// The value of `previous_response_id`, and where it lies in the body.
    pub(super) previous_response: Option<(String, Range<usize>)>,
}

impl Inbound {
    /// Works out what the request asks for. Call it again after changing the body.
    pub(super) fn interpret(&mut self, route: &config::Route) -> Result<(), Problem> {
        let endpoint = Endpoint::of(route.dialect, &self.method, &self.path);
        let mut meaning = if route.dialect == Dialect::Http {
            // PUT and DELETE are safe by the book, but a key on one says that its sender thinks otherwise.
            let is_keyed = !self.method.is_safe() && self.headers.contains_key(IDEMPOTENCY_KEY);
            Meaning { is_write: endpoint == Endpoint::Write || is_keyed, is_portable: true, ..Meaning::default() }
        } else {
            self.read_model_request(endpoint, route)?
        };
        meaning.is_write = meaning.is_write
            && !route.safe.is_match(&self.path)
            && !route.safe.is_match(self.path.trim_start_matches('/'));
        self.meaning = meaning;
        Ok(())
    }

    fn read_model_request(&self, endpoint: Endpoint, route: &config::Route) -> Result<Meaning, Problem> {
        let unread = Meaning { is_write: endpoint != Endpoint::Safe, ..Meaning::default() };
        if endpoint == Endpoint::Write || self.method != Method::POST {
            return Ok(unread);
        }
        let text = self.body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.body);
        let request = match Object::parse(text) {
            Ok(request) => request,
            Err(Unreadable::TooDeep) => {
                let message = format!("the request's JSON nests deeper than the limit of {MAX_DEPTH} levels");
                return Err(Problem::new(StatusCode::BAD_REQUEST, "nesting_too_deep", message));
            }
            // What we cannot read might ask for anything. The provider is the judge of it, and sees it once.
            Err(Unreadable::Malformed) => return Ok(unread),
        };
        let span_of = |key| request.get(key).map(|value| place(&self.body[..], value));
        let (model, model_span) = match route.dialect {
            Dialect::Gemini => model_in_path(&self.path).map(|span| (self.path[span.clone()].to_owned(), span)).unzip(),
            _ => (request.text("model").map(String::from), span_of("model")),
        };
        let Endpoint::Generation(api) = endpoint else { return Ok(Meaning { model, ..Meaning::default() }) };
        let has_choices = route.targets.len() > 1 || route.targets.iter().any(|target| target.model.is_some());
        Ok(Meaning {
            api: Some(api),
            is_stream: match api {
                Api::Gemini => {
                    self.path.ends_with(":streamGenerateContent") && self.parameters().any(|it| it == "alt=sse")
                }
                _ => request.is_true("stream"),
            },
            is_write: state::is_write(api, &request),
            is_portable: has_choices
                && (api != Api::Gemini || model_span.is_some())
                && !state::is_bound_to_provider(api, &request),
            model,
            model_span,
            previous_response: request
                .text("previous_response_id")
                .map(String::from)
                .zip(span_of("previous_response_id")),
        })
    }

    /// Drops the oldest turns of the history, and says whether there were any to drop.
    pub(super) fn compact(&mut self, route: &config::Route) -> bool {
        let dialect = match route.dialect {
            Dialect::OpenAi => dialect::Dialect::OpenAi,
            Dialect::Anthropic => dialect::Dialect::Anthropic,
            Dialect::Gemini => dialect::Dialect::Gemini,
            Dialect::Http => return false,
        };
        let Some(shorter) = dialect.compact(&self.body, dialect::Budget::Overflow) else { return false };
        // The call's targets were chosen for the request as it came, and dropping a turn must not change them.
        let is_portable = self.meaning.is_portable;
        self.body = shorter.into();
        let is_read = self.interpret(route).is_ok();
        self.meaning.is_portable = is_portable;
        is_read
    }

    pub(super) fn parameters(&self) -> impl Iterator<Item = &str> {
        self.query.iter().flat_map(|query| query.split('&'))
    }

    /// The path and body that ask for `model`.
    pub(super) fn with_model(&self, model: &str) -> (String, Bytes) {
        let mut path = self.path.clone();
        let body = match (self.meaning.api, self.meaning.model_span.clone()) {
            (Some(Api::Gemini), Some(span)) => {
                let name = model.strip_prefix("models/").unwrap_or(model);
                path.replace_range(span, &super::path::segment(name));
                self.body.clone()
            }
            (_, Some(span)) => json::replace(&self.body, span, model).into(),
            (_, None) => json::append(&self.body, "model", model).into(),
        };
        (path, body)
    }

    /// How long the client waits for a byte before it gives up and retries by itself.
    pub(super) fn read_timeout(&self) -> Option<Duration> {
        // The JavaScript SDKs' timeout ends when the head arrives, so it says nothing of a stream's pauses.
        let whole_timeout = || self.headers.get(TIMEOUT).filter(|_| !self.meaning.is_stream);
        let seconds = self.headers.get(READ_TIMEOUT).or_else(whole_timeout)?.to_str().ok()?.parse().ok()?;
        // Zero and years are both ways to say "no timeout".
        Duration::try_from_secs_f64(seconds).ok().filter(|timeout| !timeout.is_zero() && *timeout < FOREVER)
    }

    /// The [`read_timeout`](Self::read_timeout), less time for our answer to reach the client.
    pub(super) fn patience(&self) -> Option<Duration> {
        let timeout = self.read_timeout()?;
        Some(timeout - (timeout / 10).clamp(Duration::from_millis(200), Duration::from_secs(2)).min(timeout / 2))
    }
}

/// A model's name as it may appear in a log line. Clients choose it, so it may be anything.
pub(super) fn model_label(model: &str) -> Cow<'_, str> {
    undaunted::text::printable(&model[..model.floor_char_boundary(200)])
}
