//! Keeps a client waiting past its own timeout, and answers its own retries without making new attempts.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::Response;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::context::Call;
use super::run;
use crate::proxy::connections::Connection;
use crate::proxy::problem::Problem;
use crate::proxy::reply::{Body, Provenance, Reply, SHOULD_RETRY};
use crate::proxy::route::LastPlan;
use crate::proxy::sdk::{Earlier, Retries, Timeout, delay_before_retry, is_retried_by_status};
use crate::proxy::stream::KeepAlive;

/// How much later than expected a client's repeat may come.
const SLACK: Duration = Duration::from_secs(2);
/// The longest that an SDK backs off after its own timeout.
const SDK_BACKOFF: Duration = Duration::from_secs(8);
/// A client that leaves sooner than this has not timed out.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(1);

pub(in crate::proxy) async fn answer(
    mut call: Call,
    connection: Option<&Connection>,
    last_plan: &LastPlan,
) -> Response<Body> {
    let may_be_repeat = matches!(call.inbound.caller.retries, Retries::ByStatus | Retries::AsTold { is_repeat: true });
    let repeats = &call.shared.repeats;
    let earlier = (may_be_repeat && !repeats.is_empty()).then(|| repeats.take(&call.fingerprint())).flatten();
    if let Some(Earlier::Running { timeout, .. } | Earlier::TimedOut(timeout)) = &earlier {
        call.inbound.caller.timeout.get_or_insert(*timeout);
    }
    let Call { shared, route, inbound, meaning, responder, .. } = &call;
    if let Some(api) = meaning.api.filter(|_| meaning.is_stream) {
        let model = meaning.model.as_deref().unwrap_or_default();
        responder.set_keep_alive(KeepAlive::new(api, model, &inbound.caller, &shared.server, shared.aliases.clone()));
    }
    let gates = inbound.host.as_ref().map_or(&shared.gates, |host| host.gates());
    let plan = last_plan.get(route, inbound, meaning, gates);
    let (caller, call) = (inbound.caller, Arc::new(call));

    let start = || run::answer(call.clone(), plan);
    let answer = async {
        let is_repeatable = !call.meaning.repetition.is_write();
        let limit = caller.fixed_timeout().filter(|_| is_repeatable && !call.meaning.is_stream);
        match (earlier, caller.retries, limit) {
            (Some(Earlier::Failed { reply, retry, .. }), ..) => {
                remember_failure(&call, reply.into_response(), retry + 1)
            }
            (Some(Earlier::Running { answer, timeout }), ..) => answer_within(&call, answer, timeout).await,
            (_, Retries::AsTold { .. }, Some(limit)) => answer_within(&call, Box::pin(start()), limit).await,
            (_, retries, _) => {
                let may_time_out =
                    matches!(retries, Retries::AsTold { .. }) && is_repeatable && caller.timeout.is_none();
                let mut departure = Departure(may_time_out.then(|| (&*call, Instant::now())));
                let response = start().await;
                departure.0 = None;
                if retries == Retries::ByStatus { remember_failure(&call, response, 0) } else { response }
            }
        }
    };
    tokio::select! {
        biased;
        response = answer => response,
        never = send_interims(&call, connection) => match never {},
    }
}

/// Each restarts the client's read timeout, and unlike a keep-alive in the body, leaves the status open.
async fn send_interims(call: &Call, connection: Option<&Connection>) -> Infallible {
    let (caller, server) = (&call.inbound.caller, &call.shared.server);
    let Some((status, connection)) = caller.interim.filter(|_| !call.meaning.is_stream).zip(connection) else {
        return pending().await;
    };
    let first = caller.timeout.map_or(Duration::MAX, |timeout| timeout.length() / 2).min(server.keep_alive_after);
    sleep(first).await;
    loop {
        connection.send_interim(status);
        sleep(first.min(server.keep_alive_every).max(Duration::from_millis(10))).await;
    }
}

/// Just before a timeout that nothing can put off, tells the client to ask again. The call goes on meanwhile, so it
/// keeps its place in line and any attempt that is running.
async fn answer_within(call: &Call, mut answer: BoxFuture<'static, Response<Body>>, limit: Timeout) -> Response<Body> {
    if let Ok(response) = timeout(limit.nearly(), &mut answer).await {
        return response;
    }
    let dialect = call.meaning.dialect;
    let answer = AbortOnDropHandle::new(call.shared.tasks.spawn(answer))
        .map(move |ended| ended.unwrap_or_else(|_| Problem::unanswered().reply(dialect).into_response()));
    call.shared.repeats.keep(call.fingerprint(), Earlier::Running { answer: answer.boxed(), timeout: limit }, SLACK);
    let mut reply = Problem::ask_again(&call.route.config.name).reply(dialect);
    Provenance::default().apply(&mut reply.headers);
    reply.into_response()
}

/// Keeps a final failure for the `retry`th retry of a client that ignores `x-should-retry`.
fn remember_failure(call: &Call, response: Response<Body>, retry: u32) -> Response<Body> {
    let (status, headers) = (response.status(), response.headers());
    if let (Body::Whole(body), Some(delay)) = (response.body(), delay_before_retry(retry, headers))
        && is_retried_by_status(status)
        && headers.get(SHOULD_RETRY).is_some_and(|told| told == "false")
    {
        let reply = Reply { status, headers: headers.clone(), body: body.clone() };
        // Timers in JavaScript may fire a millisecond early.
        let due = Instant::now() + delay.saturating_sub(Duration::from_millis(5));
        call.shared.repeats.keep(call.fingerprint(), Earlier::Failed { reply, retry, due }, delay + SLACK);
    }
    response
}

/// Notes how long a client waited that left with no answer. OpenAI's JavaScript SDK does not state its timeout, and
/// this is how its repeat is known to have one.
struct Departure<'a>(Option<(&'a Call, Instant)>);

impl Drop for Departure<'_> {
    fn drop(&mut self) {
        if let Some((call, since)) = self.0.filter(|(_, since)| since.elapsed() >= SHORTEST_TIMEOUT) {
            let earlier = Earlier::TimedOut(Timeout::Head(since.elapsed()));
            call.shared.repeats.keep(call.fingerprint(), earlier, SDK_BACKOFF + SLACK);
        }
    }
}
