//! Reads a request's body within the limits.

use std::time::Duration;

use bytes::Bytes;
use http::header::EXPECT;
use http::{HeaderMap, StatusCode};
use http_body::Body;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::timeout;

use crate::proxy::limits::{Budget, Gathered};
use crate::proxy::problem::Problem;

/// How long a client may pause in the middle of its request.
const STALL: Duration = Duration::from_secs(60);
/// How long the rest of a refused request is read and thrown away.
const LINGER: Duration = Duration::from_secs(10);

pub(in crate::proxy) async fn gather(body: &mut Incoming, budget: &Budget) -> Result<Bytes, Problem> {
    let mut gathered = Gathered::new(budget, body.size_hint().lower())?;
    while !body.is_end_stream() {
        let frame = match timeout(STALL, body.frame()).await {
            Ok(None) => break,
            Ok(Some(Ok(frame))) => frame,
            Ok(Some(Err(error))) => {
                let message = format!("the request's body is broken: {error}");
                return Err(Problem::new(StatusCode::BAD_REQUEST, "broken_body", message));
            }
            Err(_) => {
                let message = format!("the request's body stalled for {} s", STALL.as_secs());
                return Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "stalled_body", message));
            }
        };
        if let Some(chunk) = frame.data_ref() {
            gathered.push(chunk)?;
        }
    }
    Ok(gathered.finish())
}

/// Throws away what is left of a refused request. Most clients read nothing until they have sent everything, and
/// would see a broken connection, and retry, in place of our reason.
pub(in crate::proxy) fn discard(headers: &HeaderMap, mut body: Incoming) {
    if !body.is_end_stream() && !headers.contains_key(EXPECT) {
        tokio::spawn(timeout(LINGER, async move { while let Some(Ok(_)) = body.frame().await {} }));
    }
}
