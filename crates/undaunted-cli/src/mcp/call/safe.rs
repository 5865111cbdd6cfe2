//! Drives the state machine for a request that needs no record in the ledger.

use std::sync::Arc;
use std::time::Instant;

use undaunted::recovery::{Recovery, Step};
use undaunted::{Effect, Plan};

use super::faults::{Failed, Faults};
use super::{Call, listing};
use crate::mcp::link::{Link, Purpose};
use crate::mcp::wire::Message;

/// Returns the answer, and the link that it came on. Dropping the future cancels the request.
pub(super) async fn run(call: &Call<'_>, mut plan: Plan) -> Result<(Message, Arc<Link>), Box<Failed>> {
    let purpose = if plan.effect() == Effect::Safe { Purpose::Read } else { Purpose::Write };
    // The server may honour a `requestState` only once.
    if call.request.has(&["requestState"]) {
        plan = plan.with_effect(Effect::SingleRequestWrite);
    }
    let mut recovery = Recovery::new(Arc::new(plan), Instant::now()).with_repair();
    let mut faults = Faults::default();
    loop {
        recovery.set_deadline(Some(call.clock.end().into()));
        match recovery.next_step().await {
            Step::Attempt(attempt) => {
                let ending = match call.send(&attempt, purpose.clone()).await {
                    Ok(mut exchange) => {
                        let ending = call.wait(&attempt, &mut exchange).await;
                        ending.map(|ending| ending.map(|answer| (answer, exchange.link().clone())))
                    }
                    Err(fault) => Some(Err(fault)),
                };
                match ending {
                    Some(Ok(answered)) => {
                        recovery.handle_success(Instant::now());
                        return Ok(answered);
                    }
                    Some(Err(fault)) => {
                        recovery.handle_failure(Instant::now(), fault.failure.clone());
                        faults.push(&attempt, fault);
                    }
                    None => {
                        // Silence for the whole budget counts against the tool; only the deadline excuses it.
                        recovery.set_deadline(Some(call.clock.deadline().into()));
                        recovery.handle_timeout(Instant::now());
                    }
                }
            }
            Step::Repair => recovery.handle_repair(listing::mend_headers(call, faults.latest()).await),
            Step::Finish(_) => return Err(Box::new(faults.conclude(recovery.report()))),
            _ => {}
        }
    }
}
