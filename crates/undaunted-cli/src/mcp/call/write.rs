//! Drives the state machine for a write, which is recorded before it is sent and is never cut short by its caller.

use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};
use undaunted::executor::{Clerk, Late};
use undaunted::ledger::{Receipt, Write};
use undaunted::recovery::{GaveUp, Recovery, Step};
use undaunted::{Action, Delivery, Failure, Kind, Outcome, Plan};

use super::faults::Faults;
use super::{Call, judge, listing, reply};
use crate::mcp::client::Caller;
use crate::mcp::fault::Fault;
use crate::mcp::link::{Exchange, Link, Purpose};
use crate::mcp::wire::Message;

struct Driver<'a> {
    call: &'a Call<'a>,
    caller: &'a Caller,
    clerk: Clerk,
    faults: Faults,
    answered: Option<(Message, Arc<Link>)>,
    /// An attempt that its caller has stopped waiting for.
    straggler: Option<(Exchange, Late)>,
}

pub(super) async fn run(call: &Call<'_>, plan: Plan, caller: Caller) {
    let _may_still_finish = call.wrapper.writes.token();
    let write = identify(call, plan.name());
    let recovery = Recovery::new(Arc::new(plan), Instant::now()).with_repair();
    let clerk = Clerk::new(recovery, &call.wrapper.store, write);
    let mut driver =
        Driver { call, caller: &caller, clerk, faults: Faults::default(), answered: None, straggler: None };
    let finished = driver.drive().await.is_some();
    let straggler = driver.straggler.take();
    // Dropping the clerk of a call that has not finished tells the ledger that its caller has gone.
    let response = finished.then_some(driver).map(Driver::respond);
    let answering = async {
        if let Some(response) = response {
            caller.answer(response).await;
        }
    };
    let lingering = async {
        if let Some((exchange, late)) = straggler {
            linger(call, exchange, late).await;
        }
    };
    tokio::join!(answering, lingering);
}

fn identify(call: &Call<'_>, name: &str) -> Write {
    let request = call.request;
    let arguments = match request.raw(&["arguments"]) {
        None | Some("null") => json!({}),
        // JSON that Rust cannot hold, such as half a surrogate pair, is known by its text.
        Some(text) => serde_json::from_str(text).unwrap_or_else(|_| Value::from(text)),
    };
    let write = call.wrapper.tools.write(name, &arguments);
    if request.is_continuation() { write.continuing(request.request_state()) } else { write }
}

impl Driver<'_> {
    /// `None` if the caller left before the end.
    async fn drive(&mut self) -> Option<()> {
        loop {
            self.clerk.set_deadline(Some(self.call.clock.end().into()));
            match self.caller.unless_gone(self.clerk.next_step()).await? {
                Step::Attempt(attempt) => {
                    if let Err(fault) = self.attempt(&attempt).await? {
                        self.clerk.handle_failure(Instant::now(), fault.failure.clone(), stored(self.call, &fault));
                        self.faults.push(&attempt, fault);
                    }
                }
                Step::Repair => {
                    let mended =
                        self.caller.unless_gone(listing::mend_headers(self.call, self.faults.latest())).await?;
                    self.clerk.handle_repair(mended);
                }
                Step::Finish(_) => return Some(()),
                _ => {}
            }
        }
    }

    async fn attempt(&mut self, attempt: &undaunted::Attempt) -> Option<Result<(), Fault>> {
        let mut exchange = match self.caller.unless_gone(self.call.send(attempt, Purpose::Write)).await {
            Some(Ok(exchange)) => exchange,
            Some(Err(fault)) => return Some(Err(fault)),
            // Leaving in the midst of an attempt would put a write in doubt that was never sent.
            None => {
                let cancelled = Failure::new(Kind::Other).with_reason("cancelled before it was sent");
                return Some(Err(cancelled.with_delivery(Delivery::NotSent).into()));
            }
        };
        match self.caller.unless_gone(self.call.wait(attempt, &mut exchange)).await {
            Some(Some(Ok(answer))) => {
                if answer.asks_for_input() {
                    self.clerk.handle_suspension(Instant::now(), answer.request_state());
                } else {
                    self.clerk.late().inspect(|late| exchange.link().watch_task(&answer, late.grace()));
                    self.clerk.handle_success(Instant::now(), receipt(&answer));
                }
                self.answered = Some((answer, exchange.link().clone()));
                Some(Ok(()))
            }
            Some(Some(Err(fault))) => Some(Err(fault)),
            waited => {
                self.call.clock.progress().mute();
                self.straggler = self.clerk.late().map(|late| (exchange, late));
                waited?;
                self.clerk.set_deadline(Some(self.call.clock.deadline().into()));
                self.clerk.handle_timeout(Instant::now());
                Some(Ok(()))
            }
        }
    }

    fn respond(mut self) -> Message {
        if !self.caller.is_listening() {
            self.clerk.undeliver();
        }
        let (request, clerk) = (self.call.request, &self.clerk);
        if let Some((answer, link)) = self.answered {
            return reply::answered(answer, &link);
        }
        if let Some(receipt) = clerk.replay() {
            let kept = receipt.result().and_then(|text| Message::parse(text.to_owned()).ok());
            return kept.unwrap_or_else(|| reply::for_model(request, &clerk.for_model(None), receipt.is_error()));
        }
        let failed = self.faults.conclude(clerk.report());
        let was_transient = failed.report.failures().last().is_some_and(|failure| failure.action == Action::Retry);
        if failed.report.gave_up == Some(GaveUp::WriteInDoubt) && was_transient {
            self.call.wrapper.tools.warn_of_write(&failed.report.operation, "it was not retried");
        }
        match (failed.report.outcome, clerk.refusal()) {
            (Outcome::Unknown, _) => reply::unknown(request, &clerk.for_model(None), failed.fault),
            (_, Some(_)) => reply::for_model(request, &clerk.for_model(None), true),
            (_, None) => reply::failed(request, failed),
        }
    }
}

/// Lets a write finish for the sake of a repeat. If it does not, dropping `late` leaves it unknown.
async fn linger(call: &Call<'_>, mut exchange: Exchange, late: Late) {
    match call.clock.within_grace(late.grace(), exchange.answer()).await.map(|ending| ending.and_then(judge)) {
        Some(Ok(answer)) => {
            exchange.link().watch_task(&answer, late.grace());
            late.handle_success(receipt(&answer));
        }
        Some(Err(fault)) => late.handle_failure(&fault.failure, stored(call, &fault)),
        None => exchange.raise_doubt(call.request),
    }
}

fn receipt(answer: &Message) -> Receipt {
    if answer.is_error() { Receipt::error(answer.as_str()) } else { Receipt::new(answer.as_str()) }
}

/// What a repeat gets, if the fault turns out to be the write's definite answer.
fn stored(call: &Call<'_>, fault: &Fault) -> String {
    let answer =
        fault.answer.as_deref().cloned().unwrap_or_else(|| reply::for_model(call.request, &fault.describe(), true));
    answer.as_str().to_owned()
}
