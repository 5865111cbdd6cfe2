//! From a request to its answer: our own pages, a refusal, or a call on a route.

use std::sync::Arc;

use http::request::Parts;
use http::{Method, Request, Response, StatusCode};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use serde_json::json;

use super::call::Call;
use super::guard::TokenHeader;
use super::limits::MAX_CALLS;
use super::outlet::Stamp;
use super::problem::Problem;
use super::reply::{Body, Reply};
use super::request::{self, Inbound, Meaning};
use super::route::Route;
use super::{Mount, Shared, headers, keyed, locations, path};
use crate::config::Dialect;
use crate::status::Status;

/// Where a request is going.
struct Destination {
    route: Arc<Route>,
    path: String,
    query: Option<String>,
}

pub(super) async fn answer(shared: &Arc<Shared>, mount: &Mount, request: Request<Incoming>) -> Response<Body> {
    let (mut head, mut body) = request.into_parts();
    let destination = find(shared, mount, &head);
    // On a port of its own, an ordinary API may have a `/status` too.
    let owns_every_path = destination.as_ref().is_ok_and(|found| found.route.config.dialect == Dialect::Http);
    if !owns_every_path && let Some(page) = own_page(shared, &mut head).await {
        return page.unwrap_or_else(|problem| refuse(shared, &problem, Dialect::Http)).into_response();
    }
    let dialect = destination.as_ref().map_or(Dialect::Http, |destination| destination.route.config.dialect);
    let taken = match shared.guard.admit(&mut head).and(destination) {
        Ok(destination) => take_in(shared, mount, destination, &mut head, &mut body).await,
        Err(problem) => Err(problem),
    };
    match taken {
        Ok((route, inbound, None)) if keyed::applies(&route, &inbound) => {
            keyed::answer(shared.clone(), route, inbound).await.into_response()
        }
        Ok((route, inbound, upgrade)) => Call::new(shared.clone(), route, inbound, upgrade).answer().await,
        Err(problem) => {
            request::discard(&head.headers, body);
            refuse(shared, &problem, dialect).into_response()
        }
    }
}

fn refuse(shared: &Shared, problem: &Problem, dialect: Dialect) -> Reply {
    shared.metrics.count_refusal(problem.code);
    let mut reply = problem.reply(dialect);
    Stamp::default().apply(&mut reply.headers);
    reply
}

async fn own_page(shared: &Arc<Shared>, head: &mut Parts) -> Option<Result<Reply, Problem>> {
    Some(match head.uri.path() {
        _ if head.method != Method::GET && head.method != Method::HEAD => return None,
        // No token, since an orchestrator's probe has none.
        "/healthz" => shared.guard.check_site(head).map(|()| Reply::new(StatusCode::OK, "text/plain", "ok\n")),
        "/metrics" => shared.guard.admit(head).map(|()| {
            Reply::new(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", shared.metrics.render(shared))
        }),
        "/status" => match shared.guard.admit(head) {
            Ok(()) => Ok(status(shared.clone()).await),
            Err(problem) => Err(problem),
        },
        _ => return None,
    })
}

/// Reading the ledger blocks, so it is done on another thread.
async fn status(shared: Arc<Shared>) -> Reply {
    match tokio::task::spawn_blocking(move || Status::of(&shared.gates, &shared.store)).await {
        Ok(status) => Reply::json(StatusCode::OK, &json!(status)),
        Err(error) => {
            Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "no_status", error.to_string()).reply(Dialect::Http)
        }
    }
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

async fn take_in(
    shared: &Arc<Shared>,
    mount: &Mount,
    Destination { route, path, query }: Destination,
    head: &mut Parts,
    body: &mut Incoming,
) -> Result<(Arc<Route>, Inbound, Option<OnUpgrade>), Problem> {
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
    let body = request::gather(body, &shared.bytes).await?;
    let upgrade = headers::asks_for_websocket(&head.headers).then(|| head.extensions.remove()).flatten();
    let (method, headers) = (head.method.clone(), std::mem::take(&mut head.headers));
    let (is_prefixed, meaning) = (matches!(mount, Mount::All), Meaning::default());
    let had_token_header = head.extensions.get::<TokenHeader>().is_some();
    let mut inbound =
        Inbound { method, path, is_prefixed, query, headers, had_token_header, body, meaning, _place: place };
    inbound.interpret(&route.config)?;
    if route.config.dialect == Dialect::OpenAi && shared.aliases.translate(&mut inbound) {
        inbound.interpret(&route.config)?;
    }
    headers::prepare_request(&mut inbound.headers, inbound.meaning.is_stream);
    // A fallback would be sent none of the handshake's headers.
    inbound.meaning.is_portable &= upgrade.is_none();
    Ok((route, inbound, upgrade))
}
