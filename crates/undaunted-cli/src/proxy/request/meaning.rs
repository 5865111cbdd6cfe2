//! What a request asks for, and so what may be done with it.

use std::ops::Range;

use http::{Method, StatusCode};
use percent_encoding::percent_decode_str;
use undaunted::dialect::json::{MAX_DEPTH, Object, Unreadable};

use super::endpoint::{Api, Endpoint, cloud_of, model_in_path};
use super::inbound::{IDEMPOTENCY_KEY, Inbound};
use super::payload::Payload;
use crate::config::{self, Cloud, Dialect};
use crate::proxy::path;
use crate::proxy::problem::Problem;

#[derive(Debug)]
pub(in crate::proxy) struct Meaning {
    /// The format of the request and its errors. A provider may serve another's beside its own.
    pub(in crate::proxy) dialect: Dialect,
    /// Set for generation.
    pub(in crate::proxy) api: Option<Api>,
    /// The cloud whose paths the client uses.
    pub(in crate::proxy) cloud: Option<Cloud>,
    /// Generation that is answered with server-sent events.
    pub(in crate::proxy) is_stream: bool,
    pub(in crate::proxy) repetition: Repetition,
    /// It may go to a fallback, and have its model rewritten.
    pub(in crate::proxy) is_portable: bool,
    pub(in crate::proxy) model: Option<String>,
    /// The value of `previous_response_id`, and where it lies in the body.
    pub(in crate::proxy) previous_response: Option<(String, Range<usize>)>,
    /// It named a Response that only we hold, which is now written out in it.
    pub(in crate::proxy) is_written_out: bool,
}

/// When a request may be sent a second time.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::proxy) enum Repetition {
    /// After a failure, or beside an attempt that is overdue.
    Safe,
    /// Only after a failure, since it works on state that the target holds.
    Stateful,
    /// Only when it is known not to have happened.
    Write,
    /// As a write, and it goes through the ledger under its `Idempotency-Key`.
    KeyedWrite,
    /// We do not know the endpoint, so only when its client decides to.
    LeftToClient,
}

impl Repetition {
    pub(in crate::proxy) fn is_write(self) -> bool {
        matches!(self, Self::Write | Self::KeyedWrite)
    }
}

impl Meaning {
    /// Also notes in `payload` where its model lies.
    pub(in crate::proxy) fn of(
        route: &config::Route,
        inbound: &Inbound,
        payload: &mut Payload,
    ) -> Result<Self, Problem> {
        let endpoint = Endpoint::of(route.dialect, &inbound.method, &inbound.path);
        let is_http = route.dialect == Dialect::Http;
        let mut meaning = Self {
            dialect: route.dialect,
            api: None,
            cloud: None,
            is_stream: false,
            repetition: match endpoint {
                // PUT and DELETE are safe by the book, but a key on one says that its sender thinks otherwise.
                _ if is_http && !inbound.method.is_safe() && inbound.headers.contains_key(IDEMPOTENCY_KEY) => {
                    Repetition::KeyedWrite
                }
                Endpoint::Safe if inbound.method.is_safe() || inbound.method == Method::POST => Repetition::Safe,
                Endpoint::Safe => Repetition::Stateful,
                // Until it has been read, a generation might ask for anything.
                Endpoint::Write | Endpoint::Generation(_) => Repetition::Write,
                Endpoint::Unknown => Repetition::LeftToClient,
            },
            is_portable: is_http,
            model: None,
            previous_response: None,
            is_written_out: false,
        };
        if !is_http && inbound.method == Method::POST && matches!(endpoint, Endpoint::Safe | Endpoint::Generation(_)) {
            meaning.read_body(endpoint, route, inbound, payload)?;
        }
        let is_declared_safe =
            || route.safe.is_match(&inbound.path) || route.safe.is_match(inbound.path.trim_start_matches('/'));
        if meaning.repetition != Repetition::Safe && is_declared_safe() {
            meaning.repetition = Repetition::Safe;
        }
        // A fallback would be sent none of the handshake's headers, and two tunnels cannot share one client.
        if inbound.upgrade.is_some() && meaning.repetition == Repetition::Safe {
            (meaning.is_portable, meaning.repetition) = (false, Repetition::Stateful);
        }
        Ok(meaning)
    }

    fn read_body(
        &mut self,
        endpoint: Endpoint,
        route: &config::Route,
        inbound: &Inbound,
        payload: &mut Payload,
    ) -> Result<(), Problem> {
        let request = match Object::parse(payload.text()) {
            Ok(request) => request,
            Err(Unreadable::TooDeep) => {
                let message = format!("the request's JSON nests deeper than the limit of {MAX_DEPTH} levels");
                return Err(Problem::new(StatusCode::BAD_REQUEST, "nesting_too_deep", message));
            }
            // The provider is the judge of what we cannot read.
            Err(Unreadable::Malformed) => return Ok(()),
        };
        let is_messages = || request.has("anthropic_version") && cfg!(feature = "aws");
        let api = if let Endpoint::Generation(api) = endpoint { Some(api) } else { None };
        self.cloud = cloud_of(&inbound.path);
        let api = api.filter(|_| self.cloud != Some(Cloud::Bedrock) || is_messages());
        self.dialect = api.map_or(route.dialect, dialect_of);
        let in_path = self.names_model_in_path().then(|| model_in_path(&inbound.path)).flatten();
        let is_in_path = in_path.is_some();
        let in_path = in_path.map(|span| percent_decode_str(&inbound.path[span]).decode_utf8_lossy());
        self.model = in_path.or_else(|| request.text("model")).map(String::from);
        let Some(api) = api else { return Ok(()) };

        let is_bound = api.is_bound_to_provider(&request);
        let has_choices = route.targets.len() > 1 || route.targets[0].model.is_some();
        self.api = Some(api);
        self.is_stream = match api {
            Api::Gemini => {
                inbound.path.ends_with(":streamGenerateContent") && inbound.parameters().any(|it| it == "alt=sse")
            }
            _ if self.cloud == Some(Cloud::Bedrock) => inbound.path.ends_with("-stream"),
            _ => request.is_true("stream"),
        };
        self.repetition = match api.is_write(&request) {
            true => Repetition::Write,
            false if is_bound => Repetition::Stateful,
            false => Repetition::Safe,
        };
        self.is_portable = has_choices && !is_bound && (api != Api::Gemini || is_in_path);
        let previous = request.text("previous_response_id").map(String::from);
        self.previous_response = previous.and_then(|id| Some((id, payload.span_of(&request, "previous_response_id")?)));
        payload.model_span = payload.span_of(&request, "model");
        Ok(())
    }

    fn names_model_in_path(&self) -> bool {
        self.dialect == Dialect::Gemini || matches!(self.cloud, Some(Cloud::Bedrock | Cloud::Vertex))
    }

    /// `path` as it would ask for `model`, if that is where this API names it.
    pub(in crate::proxy) fn path_with_model(&self, path: &str, model: &str) -> Option<String> {
        let span = model_in_path(path).filter(|_| self.names_model_in_path())?;
        let name = path::segment(model.strip_prefix("models/").unwrap_or(model));
        Some([&path[..span.start], &name, &path[span.end..]].concat())
    }
}

pub(in crate::proxy) fn dialect_of(api: Api) -> Dialect {
    match api {
        Api::Messages => Dialect::Anthropic,
        Api::Gemini => Dialect::Gemini,
        Api::Chat | Api::Completions | Api::Responses => Dialect::OpenAi,
    }
}
