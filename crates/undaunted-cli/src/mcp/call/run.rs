//! Runs a call for as long as its caller waits, and publishes its report.

use std::time::Instant;

use undaunted::driver::Driver;
use undaunted::recovery::GaveUp;
use undaunted::{Action, Outcome, Report};

use super::transport::Call;
use super::{reply, spans};
use crate::mcp::client::Caller;
use crate::mcp::wire::Message;

/// Returns the response, or `None` if the request was cancelled.
pub(super) async fn for_caller(mut driver: Driver<Call>, caller: &Caller) -> Option<Message> {
    let call = driver.transport().clone();
    let outcome = caller.unless_gone(driver.run()).await;
    match outcome {
        Some(Outcome::Success) => {}
        Some(_) => {
            call.check_server();
            warn_if_not_retried(&call, &driver.report());
        }
        None => driver.cancel(Instant::now()),
    }
    if let Some(reports) = &call.wrapper.reports {
        let report = driver.report();
        // Any other request is worth a report only if something went wrong with it.
        if call.request.does_work() || report.failures().next().is_some() {
            reports.append(&report, None, false);
        }
    }
    if let Some(trace) = &call.trace {
        spans::finish(&call.request, trace, &driver.report());
    }
    outcome?;
    if let Some(write) = driver.call_mut().write_mut().filter(|_| !caller.is_listening()) {
        write.undeliver();
    }
    let answer = driver.take_output();
    Some(reply::to(&call.request, driver.call(), answer))
}

fn warn_if_not_retried(call: &Call, report: &Report) {
    let was_transient = report.failures().last().is_some_and(|failure| failure.action == Action::Retry);
    if report.gave_up == Some(GaveUp::WriteInDoubt) && report.write.is_some() && was_transient {
        call.wrapper.tools.warn_of_write(&report.operation, "it was not retried");
    }
}
