//! Runs a call on the library's loop, for as long as its client stays.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, ready};

use http::Response;
use undaunted::driver::{CallState, Driver, WriteRecovery};
use undaunted::recovery::Recovery;
use undaunted::{Plan, Report, dialect};

use super::conclusion;
use super::context::Call;
use super::revisions::Told;
use super::transport::HttpTransport;
use crate::config::{BrokenHistory, Overflow};
use crate::proxy::ledger;
use crate::proxy::problem::Problem;
use crate::proxy::reply::{Body, Reply};
use crate::proxy::request::Repetition;
use crate::proxy::sdk::{Retries, Timeout};
use crate::sync::lock;

/// Runs the call as part of its connection until there is a head to send, so that a client that leaves cancels it.
/// If a body is to follow, the rest of the call becomes a task.
pub(super) async fn answer(call: Arc<Call>, plan: Arc<Plan>) -> Response<Body> {
    let mut work = match begin(&call, plan) {
        Ok(state) => {
            Box::pin(Running { driver: Driver::new(state, HttpTransport(call.clone())), is_published: false }.run())
        }
        Err(problem) => return problem.reply(call.meaning.dialect).into_response(),
    };
    let mut is_over = false;
    let response = poll_fn(|context| {
        let polled = work.as_mut().poll(context);
        is_over = polled.is_ready();
        match polled {
            Poll::Ready(Some(reply)) => Poll::Ready(Some(reply.into_response())),
            _ if let Some(head) = call.responder.take_head() => Poll::Ready(Some(head)),
            other => other.map(|_| None),
        }
    });
    let response = response.await.unwrap_or_else(|| Problem::unanswered().reply(call.meaning.dialect).into_response());
    if !is_over {
        call.shared.tasks.spawn(work);
    }
    response
}

fn begin(call: &Call, plan: Arc<Plan>) -> Result<CallState, Problem> {
    let Call { route, inbound, meaning, .. } = call;
    let mut recovery = allow_for_timeout(call, Recovery::new(plan, call.now()));
    if meaning.repetition == Repetition::KeyedWrite {
        let write = ledger::write(route, inbound, &call.payload(0).bytes)?;
        return Ok(WriteRecovery::new(recovery, &call.shared.store, write).into());
    }
    let config = &route.config;
    let mends = config.on_overflow == Overflow::Compact || config.on_broken_history == Some(BrokenHistory::Repair);
    if (mends || route.rewrites) && meaning.api.is_some() {
        recovery = recovery.with_repair();
    }
    if call.continues() && meaning.repetition == Repetition::Safe {
        let told = Told { events: Vec::new(), share: call.shared.bytes.share(), has_grown: false, continuation: None };
        lock(&call.revisions).told = Some(Box::new(told));
        recovery = recovery.with_continuation();
    }
    if meaning.api.is_some() || meaning.model.is_some() {
        recovery = recovery.with_cost(dialect::estimate_request_tokens(&call.payload(0).bytes));
    }
    Ok(recovery.into())
}

/// A client that we can keep waiting lends its timeout to each attempt. For any other, it ends the call.
fn allow_for_timeout(call: &Call, recovery: Recovery) -> Recovery {
    let (caller, meaning, policy) = (&call.inbound.caller, &call.meaning, &call.route.config.policy);
    let Some(timeout) = caller.timeout else { return recovery };
    let recovery = recovery.with_timeout_retries(if let Retries::Lent(retries) = caller.retries { retries } else { 0 });
    let asks_again = matches!(caller.retries, Retries::AsTold { .. }) && !meaning.repetition.is_write();
    let own_timer = if meaning.is_stream { policy.first_token_timeout() } else { policy.timeout() };
    match timeout {
        _ if !meaning.is_stream && caller.fixed_timeout().is_some() && !asks_again => {
            recovery.with_patience(timeout.nearly())
        }
        // Where the two agree, as their defaults do, the policy's timer is the one that can retry.
        _ if own_timer.is_some_and(|own| own <= timeout.length()) => recovery,
        Timeout::Head(length) if meaning.is_stream => recovery.with_head_timeout(length),
        Timeout::Read(length) | Timeout::Head(length) => recovery.with_read_timeout(length),
    }
}

async fn drive(driver: &mut Driver<HttpTransport>, call: &Call) {
    let Some(host) = &call.inbound.host else {
        driver.run().await;
        return;
    };
    // Boxed, so that the proxy's own calls do not carry its state.
    let mut run = Box::pin(driver.run_by(host.clock()));
    poll_fn(|context| {
        ready!(host.poll_caught_up(context));
        run.as_mut().poll(context).map(drop)
    })
    .await;
}

/// A call that is reported however it ends, even by being dropped.
struct Running {
    driver: Driver<HttpTransport>,
    is_published: bool,
}

impl Running {
    /// Returns the reply, unless the head has gone.
    async fn run(mut self) -> Option<Reply> {
        let call = self.driver.transport().0.clone();
        let (responder, stop) = (&call.responder, &call.shared.stop);
        let interrupted = async {
            responder.opened().await;
            stop.run_until_cancelled(responder.client_left()).await
        };
        let is_shut_down = tokio::select! {
            biased;
            () = drive(&mut self.driver, &call) => false,
            never = responder.keep_alive() => match never {},
            left = interrupted => match left {
                Some(()) => return None,
                None => true,
            },
        };
        let report = self.publish();
        let reply = match is_shut_down {
            true => Some(Problem::busy("the proxy is shutting down").reply(call.meaning.dialect)),
            false => conclusion::reply(&call, &report, self.driver.take_output(), self.driver.call()),
        };
        if !responder.is_flowing() {
            return reply;
        }
        let last = conclusion::last_pieces(&call, &report, self.driver.call(), reply);
        Box::pin(responder.close(last)).await;
        None
    }

    fn publish(&mut self) -> Report {
        self.driver.cancel(self.driver.transport().0.now());
        self.is_published = true;
        let (call, report) = (&self.driver.transport().0, self.driver.report());
        call.publish(&report, call.is_compacted(conclusion::speaker(&report)));
        report
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.is_published {
            self.publish();
        }
    }
}
