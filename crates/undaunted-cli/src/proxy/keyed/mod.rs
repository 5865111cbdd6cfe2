//! A write that carries an `Idempotency-Key`, on an `http` route. It goes through the ledger, so unlike other calls
//! it is always read whole, and its attempt outlives a client that times out or leaves.

mod record;

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::header::ACCEPT_ENCODING;
use http::{HeaderValue, StatusCode};
use http_body::Body;
use tokio::sync::oneshot;
use undaunted::executor::Clerk;
use undaunted::ledger::{Receipt, Refusal};
use undaunted::recovery::Step;
use undaunted::{Attempt, Delivery, Failure, Kind, Outcome, Report, dialect};

use super::limits::Gathered;
use super::outlet::{FOREVER, Stamp, from_now};
use super::problem::Problem;
use super::reply::Reply;
use super::request::{IDEMPOTENCY_KEY, Inbound};
use super::route::Route;
use super::{Shared, failure};
use crate::chaos;
use crate::config::Dialect;

pub(super) fn applies(route: &Route, inbound: &Inbound) -> bool {
    route.config.dialect == Dialect::Http && inbound.meaning.is_write && inbound.headers.contains_key(IDEMPOTENCY_KEY)
}

pub(super) async fn answer(shared: Arc<Shared>, route: Arc<Route>, mut inbound: Inbound) -> Reply {
    // The stored answer may be replayed to a client that cannot decompress it.
    inbound.headers.remove(ACCEPT_ENCODING);
    let write = match record::write(&route, &inbound) {
        Ok(write) => write,
        Err(problem) => return problem.reply(Dialect::Http),
    };
    let clerk = Clerk::new(route.begin(&inbound, &shared.gates), &shared.store, write);
    let replies = vec![None; route.upstreams.len()];
    let (client, reply) = oneshot::channel();
    let tasks = shared.tasks.clone();
    tasks.spawn(Keyed { request: Arc::new(Request { shared, route, inbound }), clerk, replies, client }.run());
    reply.await.unwrap_or_else(|_| Problem::unanswered().reply(Dialect::Http))
}

struct Request {
    shared: Arc<Shared>,
    route: Arc<Route>,
    inbound: Inbound,
}

struct Keyed {
    request: Arc<Request>,
    clerk: Clerk,
    /// The last reply of each target.
    replies: Vec<Option<Reply>>,
    client: oneshot::Sender<Reply>,
}

/// The end of an attempt. A success has no reply if that was too large to hold.
struct Ended {
    failure: Option<Failure>,
    reply: Option<Reply>,
}

impl Keyed {
    async fn run(mut self) {
        loop {
            let step = tokio::select! {
                biased;
                () = self.client.closed() => break self.clerk.cancel(Instant::now()),
                step = self.clerk.next_step() => step,
            };
            match step {
                Step::Attempt(attempt) => self.attempt(&attempt).await,
                Step::Finish(_) => break,
                _ => {}
            }
        }
        let report = self.clerk.report();
        let Request { shared, route, inbound } = &*self.request.clone();
        shared.publish(route, &report, inbound, false);
        let mut reply = self.conclusion(&report);
        let target = Some(route.upstreams[failure::speaker(&report)].label.clone());
        Stamp { attempts: report.attempt_count(), target, is_compacted: false }.apply(&mut reply.headers);
        // If the client has gone, its repeat finds the answer under the key.
        let _ = self.client.send(reply);
    }

    async fn attempt(&mut self, attempt: &Attempt) {
        let index = attempt.target_index();
        self.replies[index] = None;
        let mut exchange = self.request.clone().exchange(index).boxed();
        let expires = attempt.expires().map_or_else(|| from_now(FOREVER), Into::into);
        tokio::select! {
            biased;
            ended = &mut exchange => {
                match ended.failure {
                    None => self.clerk.handle_success(Instant::now(), receipt(ended.reply.as_ref())),
                    Some(failure) => self.clerk.handle_failure(Instant::now(), failure, text(ended.reply.as_ref())),
                }
                self.replies[index] = ended.reply;
            }
            () = tokio::time::sleep_until(expires) => {
                self.leave_to_finish(exchange);
                self.clerk.handle_timeout(Instant::now());
            }
            () = self.client.closed() => self.leave_to_finish(exchange),
        }
    }

    fn leave_to_finish(&self, exchange: BoxFuture<'static, Ended>) {
        let Some(late) = self.clerk.late() else { return };
        let shared = &self.request.shared;
        shared.tasks.spawn(shared.stop.clone().run_until_cancelled_owned(async move {
            match tokio::time::timeout(late.grace(), exchange).await {
                Ok(Ended { failure: None, reply }) => late.handle_success(receipt(reply.as_ref())),
                Ok(Ended { failure: Some(failure), reply }) => late.handle_failure(&failure, text(reply.as_ref())),
                Err(_) => drop(late),
            }
        }));
    }

    fn conclusion(&mut self, report: &Report) -> Reply {
        if let Some(receipt) = self.clerk.replay() {
            let mut reply = record::reply(receipt);
            reply.headers.insert("x-undaunted-replayed", HeaderValue::from_static("true"));
            return reply;
        }
        let original = self.replies[failure::speaker(report)].take();
        if report.outcome == Outcome::Success {
            return original.unwrap_or_else(|| record::reply(&Receipt::without_result()));
        }
        let mut reply = original.unwrap_or_else(|| self.problem(report).reply(Dialect::Http));
        failure::mark_final(&mut reply, report);
        if let Some(id) = self.clerk.refusal().and_then(Refusal::unknown).and_then(|write| write.id.parse().ok()) {
            reply.headers.insert("x-undaunted-write", id);
        }
        reply
    }

    fn problem(&self, report: &Report) -> Problem {
        let failed = failure::problem(&self.request.route, self.clerk.recovery().plan(), report);
        let Some(refusal) = self.clerk.refusal() else { return failed };
        let (status, code) = match refusal {
            Refusal::Conflict => (StatusCode::CONFLICT, "key_conflict"),
            Refusal::Unrecorded { .. } => (StatusCode::SERVICE_UNAVAILABLE, "unrecorded"),
            _ if report.attempts.is_empty() => (StatusCode::CONFLICT, "outcome_unknown"),
            _ => (failed.status, "outcome_unknown"),
        };
        Problem::new(status, code, refusal.to_string())
    }
}

impl Request {
    async fn exchange(self: Arc<Self>, index: usize) -> Ended {
        self.try_exchange(index).await.unwrap_or_else(|failure| Ended { failure: Some(failure), reply: None })
    }

    async fn try_exchange(&self, index: usize) -> Result<Ended, Failure> {
        let Self { shared, route, inbound } = self;
        let request = route.upstreams[index].request(inbound)?;
        let response = chaos::send(shared.chaos.as_deref(), &shared.client, index, request).await;
        let (mut head, mut body) = response.map_err(|error| error.failure())?.into_parts();
        route.adapt(&mut head, index, inbound);
        let mut gathered = Gathered::new(&shared.bytes, body.size_hint().lower()).ok();
        while let Some(bytes) = &mut gathered
            && let Some(chunk) = body.next_chunk().await.map_err(|error| error.failure())?
        {
            if bytes.push(&chunk).is_err() {
                gathered = None;
            }
        }
        let body = gathered.map(Gathered::finish);
        let text = body.as_deref().unwrap_or_default();
        let failure = dialect::classify_http(head.status.as_u16(), &head.headers, text, SystemTime::now());
        let failure = failure.or_else(|| redirection(head.status));
        Ok(Ended { failure, reply: body.map(|body| Reply { status: head.status, headers: head.headers, body }) })
    }
}

/// These two ask for the same request to be sent elsewhere, so the write has not happened and its key must stay free.
fn redirection(status: StatusCode) -> Option<Failure> {
    matches!(status, StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT).then(|| {
        let failure = Failure::new(Kind::InvalidRequest).with_delivery(Delivery::Refused);
        failure.with_status(status.as_u16()).with_reason("redirected")
    })
}

fn receipt(reply: Option<&Reply>) -> Receipt {
    reply.and_then(record::text).map_or_else(Receipt::without_result, Receipt::new)
}

fn text(reply: Option<&Reply>) -> String {
    reply.and_then(record::text).unwrap_or_default()
}
