//! Draws a fault for each request, and acts it out.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::uri::Authority;
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::Full;
use tokio::time::Instant;

use super::cut;
use super::fault::{Fault, Mix};
use crate::http_client::{Body, HttpClient, HttpError};
use crate::sync::lock;

/// Sends a request to the target at `target_index` of its route, unless `chaos` decides otherwise.
pub(crate) async fn send(
    chaos: Option<&Chaos>,
    client: &HttpClient,
    target_index: usize,
    request: Request<Full<Bytes>>,
) -> Result<Response<Body>, HttpError> {
    let Some(chaos) = chaos else { return client.send(request).await };
    let victim = (request.uri().authority().cloned(), target_index);
    // Boxed, so that calls without chaos do not carry its state.
    Box::pin(chaos.around(victim, client.send(request))).await
}

/// Whose outage it is: a fallback stays up while its primary is down.
pub(super) type Victim = (Option<Authority>, usize);

/// The injector. The same seed gives the same faults to the same sequence of requests.
#[derive(Debug)]
pub(crate) struct Chaos(Mutex<State>);

#[derive(Debug)]
struct State {
    mix: Mix,
    random: fastrand::Rng,
    queued: VecDeque<Fault>,
    /// When each outage began, and its length.
    outages: HashMap<Victim, (Instant, Duration)>,
}

impl Chaos {
    pub(crate) fn new(mix: Mix, seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self(Mutex::new(State { mix, random, queued: VecDeque::new(), outages: HashMap::new() }))
    }

    /// Gives these faults to the next requests, ahead of the mix.
    pub(crate) fn queue(&self, faults: impl IntoIterator<Item = Fault>) {
        lock(&self.0).queued.extend(faults);
    }

    pub(super) async fn around(
        &self,
        victim: Victim,
        exchange: impl Future<Output = Result<Response<Body>, HttpError>>,
    ) -> Result<Response<Body>, HttpError> {
        match self.draw(victim) {
            None => exchange.await,
            Some(Fault::RateLimit { retry_after }) => {
                let mut response = refusal(StatusCode::TOO_MANY_REQUESTS, "rate_limit_error", "RESOURCE_EXHAUSTED");
                let millis = u64::try_from(retry_after.as_millis()).unwrap_or(u64::MAX);
                response.headers_mut().insert(RETRY_AFTER, millis.div_ceil(1000).into());
                response.headers_mut().insert("retry-after-ms", millis.into());
                Ok(response)
            }
            Some(Fault::Unavailable | Fault::Outage { .. }) => {
                Ok(refusal(StatusCode::SERVICE_UNAVAILABLE, "overloaded_error", "UNAVAILABLE"))
            }
            Some(Fault::Hang { length }) => {
                tokio::time::sleep(length).await;
                Err(HttpError::broken("chaos: the connection hung, then dropped"))
            }
            Some(Fault::Cut) => {
                let pieces = lock(&self.0).random.usize(1..=cut::MOST_PIECES);
                Ok(exchange.await?.map(|body| Body::made(cut::Cut::new(body, pieces))))
            }
        }
    }

    pub(super) fn draw(&self, victim: Victim) -> Option<Fault> {
        let state = &mut *lock(&self.0);
        if state.outages.get(&victim).is_some_and(|(began, length)| began.elapsed() < *length) {
            return Some(Fault::Unavailable);
        }
        let fault = state.queued.pop_front().or_else(|| state.mix.pick(state.random.f64()));
        if let Some(Fault::Outage { length }) = fault {
            state.outages.insert(victim, (Instant::now(), length));
        }
        fault
    }
}

/// An error whose body has the fields that each dialect's SDK looks for.
fn refusal(status: StatusCode, kind: &str, status_name: &str) -> Response<Body> {
    let message = "a fault injected by undaunted's chaos";
    let error = serde_json::json!({ "code": status.as_u16(), "type": kind, "status": status_name, "message": message });
    let mut response = Response::new(Body::whole(serde_json::json!({ "error": error, "type": "error" }).to_string()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
