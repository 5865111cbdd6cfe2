//! The paths that the proxy answers itself.

use std::sync::Arc;

use http::request::Parts;
use http::{Method, StatusCode};
use serde_json::json;

use super::problem::Problem;
use super::reply::Reply;
use super::shared::Shared;
use crate::config::Dialect;
use crate::status::Status;

/// `None` if the request is for none of them.
pub(super) async fn answer(shared: &Arc<Shared>, head: &mut Parts) -> Option<Result<Reply, Problem>> {
    Some(match head.uri.path() {
        _ if head.method != Method::GET && head.method != Method::HEAD => return None,
        // No token, since an orchestrator's probe has none.
        "/healthz" => shared.guard.check_site(head).map(|()| Reply::new(StatusCode::OK, "text/plain", "ok\n")),
        "/metrics" => shared
            .guard
            .admit(head)
            .map(|()| Reply::new(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", shared.render_metrics())),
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
