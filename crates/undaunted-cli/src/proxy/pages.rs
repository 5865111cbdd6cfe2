//! The paths that the proxy answers itself, on any of its ports.

use std::time::{Duration, Instant};

use http::request::Parts;
use http::{Method, StatusCode};
use serde_json::json;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::metrics::Readings;
use super::operator::blocking;
use super::problem::Problem;
use super::reply::Reply;
use super::shared::Shared;
use crate::status::Status;

/// A store that is down must not make the scrape time out, just when the other metrics are wanted.
const LEDGER_PATIENCE: Duration = Duration::from_secs(1);

/// `None` if the request is for none of them.
pub(super) async fn answer(shared: &Shared, head: &mut Parts) -> Option<Result<Reply, Problem>> {
    Some(match head.uri.path() {
        _ if head.method != Method::GET && head.method != Method::HEAD => return None,
        // No token, since an orchestrator's probe has none.
        "/healthz" => shared.guard.check_site(head).map(|()| Reply::new(StatusCode::OK, "text/plain", "ok\n")),
        "/metrics" => metrics(shared, head).await,
        "/status" => status(shared, head).await,
        _ => return None,
    })
}

async fn metrics(shared: &Shared, head: &mut Parts) -> Result<Reply, Problem> {
    shared.guard.admit(head)?;
    let store = shared.store.clone();
    let pending = timeout(LEDGER_PATIENCE, spawn_blocking(move || store.pending())).await;
    let readings = Readings {
        gates: shared.gates.statuses(Instant::now()),
        targets: shared.monitor.targets(),
        unknown_writes: if let Ok(Ok(Ok(writes))) = pending { Some(writes.len()) } else { None },
        calls_in_progress: shared.calls_in_progress(),
        held_bytes: shared.server.max_held_bytes - shared.bytes.available(),
    };
    Ok(Reply::new(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", shared.metrics.render(&readings)))
}

async fn status(shared: &Shared, head: &mut Parts) -> Result<Reply, Problem> {
    shared.guard.admit(head)?;
    let (gates, store) = (shared.gates.clone(), shared.store.clone());
    blocking(move || Ok(json!(Status::of(&gates, &store)))).await
}
