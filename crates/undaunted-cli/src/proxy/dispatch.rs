//! From a request to its answer: our own pages, a refusal, or a call on a route.

use std::sync::Arc;

use bytes::Bytes;
use http::header::ACCEPT_ENCODING;
use http::request::Parts;
use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;

use super::call::{self, Call};
use super::cloud::bedrock_client;
use super::connections::Connection;
use super::guard::TokenHeader;
use super::host::Host;
use super::limits::MAX_CALLS;
use super::problem::Problem;
use super::reply::{Body, Provenance, Reply};
use super::request::{self, Inbound, Meaning, Payload, Repetition};
use super::route::{LastPlan, Route};
use super::sdk::Caller;
use super::shared::{Current, Shared};
use super::{follow_up, headers, locations, operator, pages, path, rewriting};
use crate::config::{Cloud, Dialect};

/// What one listener serves.
#[derive(Debug, Clone)]
pub(crate) enum Mount {
    /// Every route, each under `/NAME`.
    All,
    /// The named route, with no prefix.
    Route(String),
}

/// Answers the requests of one connection.
pub(super) struct Dispatcher<'a> {
    current: &'a Current,
    mount: &'a Mount,
    connection: &'a Connection,
    last_plan: LastPlan,
}

/// Where a request is going.
pub(super) struct Destination {
    pub(super) route: Arc<Route>,
    pub(super) path: String,
    pub(super) query: Option<String>,
}

/// A request that has been routed, and who sent it.
pub(super) struct Arrival {
    pub(super) destination: Destination,
    /// The client's paths begin with the route's name.
    pub(super) is_prefixed: bool,
    pub(super) caller: Caller,
    pub(super) host: Option<Arc<dyn Host>>,
}

impl<'a> Dispatcher<'a> {
    pub(super) fn new(current: &'a Current, mount: &'a Mount, connection: &'a Connection) -> Self {
        Self { current, mount, connection, last_plan: LastPlan::default() }
    }

    pub(super) async fn answer(&self, request: Request<Incoming>) -> Response<Body> {
        let (shared, (mut head, mut body)) = (&self.current.get(), request.into_parts());
        let destination = find(shared, self.mount, &head);
        let dialect = destination.as_ref().map_or(Dialect::Http, |destination| destination.route.config.dialect);
        // On a port of its own, an ordinary API may have a `/status` too.
        let owns_every_path = destination.is_ok() && dialect == Dialect::Http;
        if !owns_every_path && let Some(page) = pages::answer(shared, &mut head).await {
            return page.unwrap_or_else(|problem| refuse(shared, &problem, Dialect::Http)).into_response();
        }
        if destination.is_err()
            && let Some(page) = Box::pin(operator::answer(shared, &mut head, &mut body)).await
        {
            request::discard(&head.headers, body);
            return page.unwrap_or_else(|problem| refuse(shared, &problem, Dialect::Http)).into_response();
        }
        let taken = match shared.guard.admit(&mut head).and(destination) {
            Ok(destination) => {
                let is_prefixed = matches!(self.mount, Mount::All);
                let arrival = Arrival { destination, is_prefixed, caller: Caller::of(&head), host: None };
                take_in(shared, arrival, &mut head, request::gather(&mut body, &shared.bytes)).await
            }
            Err(problem) => Err(problem),
        };
        match taken {
            Ok(call) => run(call, Some(self.connection), &self.last_plan).await,
            Err(problem) => {
                request::discard(&head.headers, body);
                refuse(shared, &problem, dialect).into_response()
            }
        }
    }
}

/// Runs a call until there is a head to send. A client in this process has no `connection`.
pub(super) async fn run(call: Call, connection: Option<&Connection>, last_plan: &LastPlan) -> Response<Body> {
    let wants_frames = call.meaning.is_stream && call.meaning.cloud == Some(Cloud::Bedrock);
    let response = call::answer(call, connection, last_plan).await;
    if wants_frames { bedrock_client::framed(response) } else { response }
}

pub(super) fn refuse(shared: &Shared, problem: &Problem, dialect: Dialect) -> Reply {
    shared.metrics.count_refusal(problem.code);
    let mut reply = problem.reply(dialect);
    Provenance::default().apply(&mut reply.headers);
    reply
}

fn find(shared: &Shared, mount: &Mount, head: &Parts) -> Result<Destination, Problem> {
    let (whole, query) = (head.uri.path(), head.uri.query());
    let named = |name: &str| shared.routes.iter().find(|route| route.config.name == name);
    let found = match mount {
        Mount::Route(name) => named(name).map(|route| (route, whole, query)),
        Mount::All => match path::split_route(whole) {
            (name, path) if let Some(route) = named(name) => Some((route, path, query)),
            ("upload", _) => {
                let (name, query) = locations::upload_route(query);
                named(name).filter(|route| route.config.dialect == Dialect::Gemini).map(|route| (route, whole, query))
            }
            _ => None,
        },
    };
    let Some((route, path, query)) = found else {
        let routes: Vec<_> = shared.routes.iter().map(|route| format!("/{}", route.config.name)).collect();
        let message = format!("no route has this path; the base URL should end in one of {}", routes.join(", "));
        return Err(Problem::new(StatusCode::NOT_FOUND, "no_such_route", message));
    };
    Ok(Destination { route: route.clone(), path: path.to_owned(), query: query.map(str::to_owned) })
}

/// Makes a call of a request. Its `body` is read only once the request has been let in.
pub(super) async fn take_in(
    shared: &Arc<Shared>,
    Arrival { destination: Destination { route, path, query }, is_prefixed, caller, host }: Arrival,
    head: &mut Parts,
    body: impl Future<Output = Result<Bytes, Problem>>,
) -> Result<Call, Problem> {
    if matches!(head.method, Method::CONNECT | Method::TRACE) {
        let message = format!("{} is not forwarded; use the proxy as a base URL", head.method);
        return Err(Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", message));
    }
    if path::may_escape(&path) {
        let message = "the path could lead out of its route; it must begin with `/` and have no `.` or `..` segment";
        return Err(Problem::new(StatusCode::BAD_REQUEST, "path_leaves_route", message));
    }
    let place =
        shared.calls.take(1).map_err(|_| Problem::busy(format!("{MAX_CALLS} calls are already in progress")))?;
    let mut payload = Payload::new(body.await?);
    let inbound = Inbound {
        method: head.method.clone(),
        path,
        is_prefixed,
        query,
        had_token_header: head.extensions.get::<TokenHeader>().is_some(),
        caller,
        host,
        upgrade: headers::asks_for_websocket(&head.headers).then(|| head.extensions.remove()).flatten(),
        headers: std::mem::take(&mut head.headers),
        _place: place,
    };
    let size = payload.bytes.len();
    let read = move || (Meaning::of(&route.config, &inbound, &mut payload), route, inbound, payload);
    let (meaning, mut route, mut inbound, mut payload) = rewriting::read(size, read).await;
    let mut meaning = meaning?;
    if meaning.dialect == Dialect::OpenAi && shared.aliases.translate(&meaning, &mut inbound, &mut payload) {
        meaning = Meaning::of(&route.config, &inbound, &mut payload)?;
    }
    if meaning.dialect == Dialect::OpenAi && inbound.path.contains("/responses") && !shared.responses.is_empty() {
        Box::pin(follow_up::resolve(shared, &mut route, &inbound, &mut meaning, &mut payload)).await?;
    }
    match meaning.repetition {
        // The stored answer may be replayed to a client that cannot decompress it.
        Repetition::KeyedWrite => drop(inbound.headers.remove(ACCEPT_ENCODING)),
        // It times out and retries as it would without us.
        Repetition::LeftToClient if !inbound.caller.is_patient() => inbound.caller = Caller::default(),
        _ => {}
    }
    headers::prepare_request(&mut inbound.headers, meaning.is_stream);
    Ok(Call::new(shared.clone(), route, inbound, meaning, payload))
}
