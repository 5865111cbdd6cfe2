//! The status page, what it reads, and the orders that it and the commands send.

use std::sync::Arc;
use std::time::Duration;

use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS};
use http::request::Parts;
use http::{HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use undaunted::ledger::{Attribution, Receipt, Resolution};
use undaunted::store::{Store, StoreError};
use undaunted::text::printable;

use super::headers::content_type;
use super::problem::Problem;
use super::reply::Reply;
use super::shared::Shared;
use crate::status_page::{DOCUMENT, Query, Refusal, Steer};

const LARGEST_ORDER: usize = 16 << 10;
const SLOWEST_ORDER: Duration = Duration::from_secs(10);
const MOST_WRITES: usize = 100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Finding {
    id: String,
    happened: bool,
}

/// `None` if the request is for none of these paths.
pub(super) async fn answer(shared: &Shared, head: &mut Parts, body: &mut Incoming) -> Option<Result<Reply, Problem>> {
    let method = if head.method == Method::HEAD { "GET" } else { head.method.as_str() };
    let answer = match (method, head.uri.path()) {
        ("GET", "/") => page(shared, head),
        ("GET", "/status/live") => live(shared, head),
        ("GET", "/status/writes") => writes(shared, head).await,
        ("POST", "/status/steer") => steer(shared, head, body).await,
        ("POST", "/status/resolve") => resolve(shared, head, body).await,
        _ => return None,
    };
    Some(answer.map(|mut reply| {
        reply.headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
        reply.headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        reply
    }))
}

/// The document holds no data. A browser cannot send the token when it navigates, so the page comes anyway, and asks.
fn page(shared: &Shared, head: &mut Parts) -> Result<Reply, Problem> {
    // A link in an alert or a chat leads here from another site.
    if head.headers.get("sec-fetch-dest").is_some_and(|destination| destination == "document") {
        head.headers.remove("sec-fetch-site");
    }
    shared.guard.check_site(head)?;
    let status = shared.guard.admit(head).map_or_else(|problem| problem.status, |()| StatusCode::OK);
    let mut reply = Reply::new(status, "text/html; charset=utf-8", DOCUMENT.html.as_str());
    reply.headers.insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(&DOCUMENT.security_policy));
    Ok(reply)
}

fn live(shared: &Shared, head: &mut Parts) -> Result<Reply, Problem> {
    admit(shared, head)?;
    let snapshot = shared.monitor.snapshot(&Query::parse(head.uri.query().unwrap_or_default()));
    Ok(Reply::json(StatusCode::OK, &json!(snapshot)))
}

async fn writes(shared: &Shared, head: &mut Parts) -> Result<Reply, Problem> {
    admit(shared, head)?;
    let store = shared.store.clone();
    blocking(move || {
        Ok(match store.pending() {
            Ok(writes) => json!({ "total": writes.len(), "writes": &writes[..writes.len().min(MOST_WRITES)] }),
            Err(error) => json!({ "total": 0, "writes": [], "error": error.to_string() }),
        })
    })
    .await
}

async fn steer(shared: &Shared, head: &mut Parts, body: &mut Incoming) -> Result<Reply, Problem> {
    let (order, monitor): (Steer, _) = (read_order(shared, head, body).await?, Arc::clone(&shared.monitor));
    blocking(move || {
        let message = monitor.steer(&order).map_err(|refusal| {
            let (status, code) = match refusal {
                Refusal::Unknown(..) => (StatusCode::NOT_FOUND, "no_such_target"),
                Refusal::Indistinct(_) | Refusal::OutOfService(_) => (StatusCode::CONFLICT, "cannot_steer"),
                Refusal::Unheard(_) => (StatusCode::BAD_GATEWAY, "fleet_not_told"),
            };
            Problem::new(status, code, refusal.to_string())
        })?;
        tracing::info!("an operator's order: {message}");
        Ok(json!({ "message": message }))
    })
    .await
}

async fn resolve(shared: &Shared, head: &mut Parts, body: &mut Incoming) -> Result<Reply, Problem> {
    let (finding, store): (Finding, _) = (read_order(shared, head, body).await?, shared.store.clone());
    blocking(move || finding.record(&store)).await
}

impl Finding {
    fn record(self, store: &Store) -> Result<Value, Problem> {
        let (resolution, words) = match self.happened {
            true => (Resolution::Happened(Receipt::without_result()), "happened"),
            false => (Resolution::NotHappened, "did not happen"),
        };
        let write = store.resolve_as(&self.id, resolution, &Attribution::new("the status page")).map_err(|error| {
            let is_down = matches!(error, StoreError::Unusable { .. });
            let status = if is_down { StatusCode::BAD_GATEWAY } else { StatusCode::CONFLICT };
            Problem::new(status, "not_settled", error.to_string())
        })?;
        Ok(json!({ "message": format!("Recorded that `{}` {words}.", printable(&write.operation)) }))
    }
}

/// As for a call, but that the page's own origin is let in under whatever name the proxy was reached by.
fn admit(shared: &Shared, head: &mut Parts) -> Result<(), Problem> {
    let text = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    let origin = text(ORIGIN).and_then(|origin| origin.split_once("://")).map(|(_, authority)| authority);
    if origin.is_some() && origin == text(HOST) && head.headers.get_all(ORIGIN).iter().count() == 1 {
        head.headers.remove(ORIGIN);
    }
    shared.guard.admit(head)
}

async fn read_order<T: DeserializeOwned>(shared: &Shared, head: &mut Parts, body: &mut Incoming) -> Result<T, Problem> {
    let bad = |status, message: String| Problem::new(status, "bad_order", message);
    admit(shared, head)?;
    // No other page, not even one on another port of this machine, can send this type without our leave.
    if !content_type(&head.headers).starts_with("application/json") {
        return Err(bad(StatusCode::UNSUPPORTED_MEDIA_TYPE, "an order's content type must be application/json".into()));
    }
    let Ok(Ok(body)) = tokio::time::timeout(SLOWEST_ORDER, Limited::new(body, LARGEST_ORDER).collect()).await else {
        return Err(bad(StatusCode::BAD_REQUEST, format!("an order must arrive whole, in {LARGEST_ORDER} bytes")));
    };
    serde_json::from_slice(&body.to_bytes()).map_err(|error| bad(StatusCode::BAD_REQUEST, error.to_string()))
}

/// The store may take seconds to answer, so it is asked on another thread.
pub(super) async fn blocking(work: impl FnOnce() -> Result<Value, Problem> + Send + 'static) -> Result<Reply, Problem> {
    let answer = tokio::task::spawn_blocking(work).await;
    let answer =
        answer.map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, "no_status", error.to_string()));
    Ok(Reply::json(StatusCode::OK, &answer??))
}
