//! A request's spans. MCP carries the trace in `_meta`.

use undaunted::Report;
use undaunted::spans::{Destination, Operation, Subject};

use crate::mcp::wire::Message;
use crate::telemetry::CallTrace;

/// `None` unless the request is traced.
pub(super) fn begin(request: &Message) -> Option<Box<CallTrace>> {
    request.does_work().then(|| CallTrace::begin(|name| request.get(&["_meta", name]))).flatten()
}

/// The request as this attempt sends it.
pub(super) fn mark(request: Message, trace: &CallTrace, attempt: u32) -> Message {
    request.with_member("_meta", "traceparent", trace.traceparent(attempt).into())
}

pub(super) fn finish(request: &Message, trace: &CallTrace, report: &Report) {
    let operation = (request.method() == "tools/call").then_some(Operation::ExecuteTool);
    trace.finish(&Subject::of(operation).over_mcp(request.method()), report, |_| Destination::default());
}
