//! A request as the driver's [`Transport`]: each attempt goes to the server's current instance, under an id of its own.

use std::future::ready;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, FutureExt};
use undaunted::dialect::{Rules, classify_json_rpc};
use undaunted::driver::{CallState, Driver, Ended, Signals, Straggler, Transport, WriteRecovery};
use undaunted::failure::Circumstance;
use undaunted::ledger::{Receipt, Write};
use undaunted::recovery::{Recovery, Retry, Signal};
use undaunted::{Attempt, Effect, Failure, Kind, Plan};

use super::reply::{self, Answer};
use super::spans;
use crate::mcp::fault::Fault;
use crate::mcp::link::{HangCheck, Link, Purpose};
use crate::mcp::progress::Progress;
use crate::mcp::wire::Message;
use crate::mcp::wrapper::Wrapper;
use crate::sync::lock;
use crate::telemetry::CallTrace;

/// The first request of a connection, which waits for the server to start.
pub(super) const HANDSHAKES: &[&str] = &["initialize", "server/discover"];

/// Tries to mend what made the server refuse a request, and says whether anything changed.
pub(super) type Repair = for<'a> fn(&'a Call, &Fault) -> BoxFuture<'a, bool>;

/// A clone is the same call.
#[derive(Clone)]
pub(super) struct Call {
    pub(super) wrapper: Arc<Wrapper>,
    pub(super) request: Arc<Message>,
    /// The time that the caller has left counts from here.
    pub(super) arrived: Instant,
    pub(super) repair: Option<Repair>,
    pub(super) trace: Option<Arc<CallTrace>>,
    purpose: Purpose,
    progress: Arc<Progress>,
    /// Set while an attempt is with the server. If it is still set once that attempt is over, it timed out.
    unanswered: Arc<Mutex<Option<HangCheck>>>,
}

impl Call {
    pub(super) fn new(wrapper: Arc<Wrapper>, request: Message) -> Self {
        let (progress, unanswered) = (Progress::of(&request), Arc::default());
        let trace = spans::begin(&request).map(Arc::from);
        let (request, arrived) = (Arc::new(request), Instant::now());
        Self { wrapper, request, arrived, repair: None, trace, purpose: Purpose::Read, progress, unanswered }
    }

    /// `patience` is how long the caller waits for a sign of life. With a `write`, the call goes through the ledger.
    pub(super) fn into_driver(
        mut self,
        mut plan: Plan,
        patience: Option<Duration>,
        write: Option<Write>,
    ) -> Driver<Self> {
        if plan.effect() != Effect::Safe {
            self.purpose = Purpose::Write;
        }
        // The server may honour a `requestState` only once.
        if self.request.has(&["requestState"]) {
            plan = plan.with_effect(Effect::SingleRequestWrite);
        }
        // No two requests in flight may have one progress token, and a session has one handshake.
        if self.progress.has_token() || self.is_handshake() {
            plan = plan.stateful();
        }
        let mut recovery = Recovery::new(Arc::new(plan), self.arrived).with_repair();
        if let Some(patience) = patience {
            recovery = recovery.with_patience(patience);
        }
        let state: CallState = match write {
            Some(write) => WriteRecovery::new(recovery, &self.wrapper.store, write).into(),
            None => recovery.into(),
        };
        Driver::new(state, self)
    }

    fn is_handshake(&self) -> bool {
        HANDSHAKES.contains(&self.request.method())
    }

    async fn exchange(&self, attempt: &Attempt, signals: Signals) -> Answer {
        let tool = attempt.target().name();
        let link = self.wrapper.server.link(&self.purpose).await?;
        let mut request = Message::clone(&self.request);
        if request.method() == "tools/call" && request.get::<String>(&["name"]).is_some_and(|name| name != tool) {
            request = request.with(&["name"], &serde_json::json!(tool).to_string());
        }
        if let Some(trace) = &self.trace {
            request = spans::mark(request, trace, attempt.number());
        }
        let check = link.hang_check().filter(|_| !self.is_handshake());
        let mut exchange = link.request(request, self.progress.track(signals.clone()), self.purpose.clone()).await;
        signals.send(Signal::Sent);
        *lock(&self.unanswered) = check;
        let response = exchange.answer().await;
        lock(&self.unanswered).take();
        let response = response?;
        if response.asks_for_input() {
            self.wrapper.askers.note(&self.request, &response, tool);
        }
        // A client chooses its protocol revision from the handshake's error, so that error is passed on as it is.
        Ok((if self.is_handshake() { response } else { judge(response, &self.wrapper.rules)? }, link))
    }

    /// Has the server probed for a hang, if an attempt has just timed out.
    pub(super) fn check_server(&self) {
        lock(&self.unanswered).as_ref().inspect(|check| check.raise(&self.request));
    }

    fn ending(&self, answer: Answer, is_late: bool) -> Ended<Answer> {
        let failure = answer.as_ref().err().map(|fault| fault.failure.clone());
        let mut ended = Ended::new(failure, None);
        if matches!(self.purpose, Purpose::Write) {
            ended = match &answer {
                // A question that comes after its caller has left is stored like any result, so that the repeat gets
                // it.
                Ok((question, _)) if question.asks_for_input() && !is_late => ended.suspended(question.request_state()),
                Ok((response, link)) => ended.with_receipt(self.receipt(response, link)),
                Err(fault) => ended.with_receipt(Receipt::error(reply::of_fault(&self.request, fault).as_str())),
            };
        }
        ended.output = Some(answer);
        ended
    }

    fn receipt(&self, response: &Message, link: &Link) -> Receipt {
        link.watch_task(response, self.wrapper.tools.write_grace());
        if response.is_error() { Receipt::error(response.as_str()) } else { Receipt::new(response.as_str()) }
    }
}

impl Transport for Call {
    type Output = Answer;
    type Exchange = BoxFuture<'static, Answer>;

    fn send(&mut self, attempt: Attempt, signals: Signals) -> Self::Exchange {
        // A wait for the server to restart is no fault of the attempt's.
        signals.send(Signal::Queued);
        lock(&self.unanswered).take();
        let call = self.clone();
        async move { call.exchange(&attempt, signals).await }.boxed()
    }

    fn read(&mut self, answer: Answer) -> Ended<Answer> {
        self.ending(answer, false)
    }

    fn repair<'a>(&'a mut self, _: usize, _: &Failure, error: Option<&Answer>) -> BoxFuture<'a, bool> {
        match (self.repair, error) {
            (Some(repair), Some(Err(fault))) => repair(self, fault),
            _ => ready(false).boxed(),
        }
    }

    fn on_retry(&mut self, _: &Retry) {
        self.check_server();
    }

    fn outlive(&mut self, straggler: Straggler<Self::Exchange>) {
        self.progress.mute();
        let (call, may_still_finish) = (self.clone(), self.wrapper.writes.token());
        self.wrapper.tasks.spawn(async move {
            if !straggler.finish(|answer| Some(call.ending(answer, true))).await {
                call.check_server();
            }
            drop(may_still_finish);
        });
    }
}

/// Tells a response that is the server's answer, good or bad, from one that reports a failure to give it.
fn judge(response: Message, rules: &Rules) -> Result<Message, Fault> {
    let bytes = response.as_str().as_bytes();
    let Some(classified) = response.is_error().then(|| classify_json_rpc(bytes)).flatten() else { return Ok(response) };
    let failure = rules.apply(classified.clone(), &http::HeaderMap::new(), bytes);
    // A code of the server's own invention is an answer, unless its words or a user's rule say otherwise.
    let is_invented = response.error_code().is_some_and(|code| !matches!(code, -32899..=-32000));
    if failure.is(Circumstance::Answered) || is_invented && failure.kind == Kind::Other && failure == classified {
        return Ok(response);
    }
    Err(Fault { answer: Some(response.into()), ..failure.into() })
}
