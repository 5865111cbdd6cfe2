//! One call's place in a trace.

use std::collections::HashMap;
use std::time::SystemTime;

use http::{HeaderMap, HeaderName};
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{SpanContext, SpanId, SpanKind, Status, TraceContextExt, TraceFlags, TraceId, TraceState};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SamplingDecision, SpanData, SpanProcessor};
use undaunted::Report;
use undaunted::spans::{Destination, Span, Subject, Value};

use super::exporter::Exporter;

const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");

/// The ids of a call's spans. An attempt's id follows from its number, so that nothing need be kept for it.
#[derive(Debug)]
pub(crate) struct CallTrace {
    trace_id: TraceId,
    state: TraceState,
    /// Invalid if the call begins a trace.
    caller: SpanId,
    own_id: u64,
    started: SystemTime,
}

impl CallTrace {
    /// Joins the trace that the `carrier`'s `traceparent` names, or begins one.
    ///
    /// `None` if export is off or the call is not sampled. The caller's own `traceparent` then goes on as it came.
    pub(crate) fn begin(carrier: impl Fn(&str) -> Option<String>) -> Option<Box<Self>> {
        let exporter = Exporter::get()?;
        let context = carrier("traceparent").map_or_else(Context::new, |parent| {
            let state = carrier("tracestate").unwrap_or_default();
            let fields = HashMap::from([("traceparent".to_owned(), parent), ("tracestate".to_owned(), state)]);
            TraceContextPropagator::new().extract_with_context(&Context::new(), &fields)
        });
        let caller = context.span().span_context().clone();
        let trace_id = if caller.is_valid() { caller.trace_id() } else { fastrand::u128(1..).into() };
        let sampling = exporter.sampler.should_sample(Some(&context), trace_id, "", &SpanKind::Client, &[], &[]);
        (sampling.decision == SamplingDecision::RecordAndSample).then(|| {
            Box::new(Self {
                trace_id,
                state: sampling.trace_state,
                caller: caller.span_id(),
                own_id: fastrand::u64(1..u64::MAX - u64::from(u32::MAX)),
                started: SystemTime::now(),
            })
        })
    }

    /// What makes the receiver's spans children of the attempt with this number.
    pub(crate) fn traceparent(&self, attempt: u32) -> String {
        format!("00-{}-{}-01", self.trace_id, self.span_id(attempt))
    }

    pub(crate) fn inject(&self, attempt: u32, headers: &mut HeaderMap) {
        headers.insert(TRACEPARENT, self.traceparent(attempt).try_into().expect("it is hexadecimal"));
    }

    /// Queues the call's spans. `target` describes the one at an index of the plan.
    pub(crate) fn finish<'a>(&self, subject: &Subject<'_>, report: &Report, target: impl Fn(usize) -> Destination<'a>) {
        for attempt in &report.attempts {
            self.queue(attempt.number, subject.attempt_span(report, attempt, &target(attempt.target_index)));
        }
        self.queue(0, subject.call_span(report, &target(0)));
    }

    /// Number 0 is the call itself.
    fn span_id(&self, number: u32) -> SpanId {
        (self.own_id + u64::from(number)).into()
    }

    fn queue(&self, number: u32, span: Span) {
        let Some(exporter) = Exporter::get() else { return };
        let (id, state) = (self.span_id(number), self.state.clone());
        exporter.queue.on_end(SpanData {
            span_context: SpanContext::new(self.trace_id, id, TraceFlags::SAMPLED, false, state),
            parent_span_id: if number == 0 { self.caller } else { self.span_id(0) },
            parent_span_is_remote: number == 0 && self.caller != SpanId::INVALID,
            span_kind: SpanKind::Client,
            name: span.name,
            start_time: self.started + span.start,
            end_time: self.started + span.start + span.duration,
            attributes: span.attributes.into_iter().map(attribute).collect(),
            dropped_attributes_count: 0,
            events: Default::default(),
            links: Default::default(),
            status: span.error.map_or(Status::Unset, Status::error),
            instrumentation_scope: exporter.scope.clone(),
        });
    }
}

fn attribute((name, value): (&'static str, Value)) -> KeyValue {
    match value {
        Value::Text(text) => KeyValue::new(name, text),
        Value::Integer(number) => KeyValue::new(name, number),
        Value::Float(number) => KeyValue::new(name, number),
        Value::Boolean(flag) => KeyValue::new(name, flag),
    }
}
