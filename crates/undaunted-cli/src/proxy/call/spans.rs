//! A call's spans: what the proxy knows of it beyond its report.

use std::sync::atomic::{AtomicU16, Ordering};

use http::{HeaderMap, StatusCode};
use undaunted::Report;
use undaunted::spans::{Destination, Operation, Subject};

use crate::config::Dialect;
use crate::proxy::request::{Api, Inbound, Meaning};
use crate::proxy::route::Route;
use crate::telemetry::CallTrace;

pub(super) struct Spans {
    trace: Box<CallTrace>,
    /// That of the latest response which was no error, since a report has only those of failures.
    status: AtomicU16,
}

impl Spans {
    /// `None` unless the call is traced.
    pub(super) fn begin(headers: &HeaderMap) -> Option<Self> {
        let trace = CallTrace::begin(|name| Some(headers.get(name)?.to_str().ok()?.to_owned()))?;
        Some(Self { trace, status: AtomicU16::new(0) })
    }

    pub(super) fn on_request(&self, attempt: u32, headers: &mut HeaderMap) {
        self.trace.inject(attempt, headers);
    }

    pub(super) fn on_response(&self, status: StatusCode) {
        if status < StatusCode::BAD_REQUEST {
            self.status.store(status.as_u16(), Ordering::Relaxed);
        }
    }

    pub(super) fn finish(&self, route: &Route, inbound: &Inbound, meaning: &Meaning, report: &Report) {
        let status = Some(self.status.load(Ordering::Relaxed)).filter(|status| *status > 0);
        let subject = Subject::of(operation(inbound, meaning))
            .with_provider(provider(meaning.dialect))
            .with_model(meaning.model.as_deref())
            .with_stream(meaning.is_stream)
            .over_http(inbound.method.as_str(), status);
        self.trace.finish(&subject, report, |index| {
            let upstream = &route.upstreams[index];
            Destination::at(&upstream.origin).with_model(upstream.model(meaning))
        });
    }
}

fn operation(inbound: &Inbound, meaning: &Meaning) -> Option<Operation> {
    let embeds =
        || ["/embeddings", ":embedContent", ":batchEmbedContents"].iter().any(|end| inbound.path.ends_with(end));
    match meaning.api {
        Some(Api::Gemini) => Some(Operation::GenerateContent),
        Some(Api::Completions) => Some(Operation::TextCompletion),
        Some(_) => Some(Operation::Chat),
        None => (meaning.dialect != Dialect::Http && embeds()).then_some(Operation::Embeddings),
    }
}

fn provider(dialect: Dialect) -> Option<&'static str> {
    let names = [(Dialect::OpenAi, "openai"), (Dialect::Anthropic, "anthropic"), (Dialect::Gemini, "gcp.gen_ai")];
    names.into_iter().find(|(its, _)| *its == dialect).map(|(_, name)| name)
}
