//! What a call asks for, and the spans that follow from that and its report.

use std::borrow::Cow;
use std::time::Duration;

use serde::Deserialize;

use super::destination::{Destination, provider_at};
use super::span::{Span, one_line};
use crate::recovery::{AttemptReport, Outcome, Report};

/// The methods that the HTTP conventions know. Any other is recorded as `_OTHER`.
const HTTP_METHODS: [&str; 9] = ["POST", "GET", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS", "CONNECT", "TRACE"];

/// An operation that the GenAI conventions name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Operation {
    /// A conversation with a model.
    Chat,
    /// The same, in Gemini's API.
    GenerateContent,
    /// A completion of plain text.
    TextCompletion,
    /// Embeddings.
    Embeddings,
    /// A call of the tool that the report names.
    ExecuteTool,
}

/// What a front knows of a call beyond its report. The default is a call that has only its report's name.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Subject<'a> {
    operation: Option<Operation>,
    provider: Option<Cow<'a, str>>,
    model: Option<Cow<'a, str>>,
    is_stream: bool,
    http_method: Option<Cow<'a, str>>,
    http_status: Option<u16>,
    mcp_method: Option<Cow<'a, str>>,
}

impl Operation {
    const fn as_str(self) -> &'static str {
        match self {
            Self::Chat => "chat",
            Self::GenerateContent => "generate_content",
            Self::TextCompletion => "text_completion",
            Self::Embeddings => "embeddings",
            Self::ExecuteTool => "execute_tool",
        }
    }
}

impl<'a> Subject<'a> {
    /// A call of this operation.
    pub fn of(operation: impl Into<Option<Operation>>) -> Self {
        Self { operation: operation.into(), ..Self::default() }
    }

    /// Sets the provider whose API is spoken, which stands in for one that is not known by its host.
    #[must_use]
    pub fn with_provider(self, provider: impl Into<Option<&'a str>>) -> Self {
        Self { provider: provider.into().map(Into::into), ..self }
    }

    /// Sets the model that the caller asked for.
    #[must_use]
    pub fn with_model(self, model: impl Into<Option<&'a str>>) -> Self {
        Self { model: model.into().map(Into::into), ..self }
    }

    /// Says whether the answer is streamed.
    #[must_use]
    pub fn with_stream(self, is_stream: bool) -> Self {
        Self { is_stream, ..self }
    }

    /// Says that each attempt is an HTTP request. `status` is that of the answer, if there was one.
    #[must_use]
    pub fn over_http(self, method: &'a str, status: Option<u16>) -> Self {
        Self { http_method: Some(method.into()), http_status: status, ..self }
    }

    /// Says that each attempt is an MCP request.
    #[must_use]
    pub fn over_mcp(self, method: &'a str) -> Self {
        Self { mcp_method: Some(method.into()), ..self }
    }

    /// The span that covers the whole call. `primary` is its first target.
    pub fn call_span(&self, report: &Report, primary: &Destination<'_>) -> Span {
        let model = self.model.as_deref().or(primary.model.as_deref());
        let name = match (self.operation, model, self.known_method()) {
            (Some(Operation::ExecuteTool), ..) => ["execute_tool ", &one_line(&report.operation)].concat(),
            (Some(operation), Some(model), _) => [operation.as_str(), " ", &one_line(model)].concat(),
            (Some(operation), None, _) => operation.as_str().to_owned(),
            (None, _, Some(method)) => [method, " ", &one_line(&report.operation)].concat(),
            (None, _, None) => one_line(&report.operation).into_owned(),
        };
        let mut span = Span::new(name.into(), Duration::ZERO, report.latency);
        let host = locate(&mut span, primary);
        span.word("gen_ai.operation.name", self.operation.map(Operation::as_str));
        span.text("mcp.method.name", self.mcp_method.as_deref());
        if self.operation == Some(Operation::ExecuteTool) {
            span.text("gen_ai.tool.name", Some(&report.operation));
        } else {
            span.text("undaunted.operation", Some(&report.operation));
            if self.operation.is_some() {
                span.text("gen_ai.provider.name", host.and_then(provider_at).or(self.provider.as_deref()));
                span.text("gen_ai.request.model", model);
                span.flag("gen_ai.request.stream", self.is_stream);
            }
        }
        if let Some(usage) = report.usage {
            span.integer("gen_ai.usage.input_tokens", Some(usage.input_tokens));
            span.integer("gen_ai.usage.output_tokens", Some(usage.output_tokens));
            span.integer("gen_ai.usage.cache_read.input_tokens", Some(usage.cached_input_tokens).filter(|n| *n > 0));
        }
        span.word("undaunted.outcome", Some(report.outcome.as_str()));
        span.integer("undaunted.attempts", Some(report.attempt_count()));
        span.integer("undaunted.hedges", Some(report.hedges()).filter(|hedges| *hedges > 0));
        span.wait("undaunted.waited", report.waited);
        span.float("undaunted.cost", report.cost);
        span.text("undaunted.write.id", report.write.as_ref().map(|write| &*write.id));
        span.flag("undaunted.write.replayed", report.replayed);
        if matches!(report.outcome, Outcome::Failure | Outcome::Unknown) {
            let gave_up = serde_json::to_value(report.gave_up).unwrap_or_default();
            let kind = report.leading_attempt().and_then(|it| it.failure.as_ref()).map(|failure| failure.kind.as_str());
            span.text("undaunted.gave_up", gave_up.as_str());
            span.text("error.type", kind.or(gave_up.as_str()).or(Some("_OTHER")));
            span.error = Some(report.summary());
        }
        span
    }

    /// The span of one of the report's attempts, which went to `destination`.
    pub fn attempt_span(&self, report: &Report, attempt: &AttemptReport, destination: &Destination<'_>) -> Span {
        let name = match (&self.http_method, &self.mcp_method) {
            (Some(_), _) => self.known_method().unwrap_or("HTTP").into(),
            (None, Some(method)) => one_line(method).into_owned().into(),
            (None, None) => "attempt".into(),
        };
        let mut span = Span::new(name, attempt.start, attempt.duration);
        let has_won = report.winning_attempt().is_some_and(|winner| winner.number == attempt.number);
        let failure = attempt.failure.as_ref();
        locate(&mut span, destination);
        if self.http_method.is_some() {
            span.word("http.request.method", self.known_method().or(Some("_OTHER")));
            span.integer("http.request.resend_count", attempt.number.checked_sub(1).filter(|count| *count > 0));
        }
        let status = failure.and_then(|failure| failure.status).or(self.http_status.filter(|_| has_won));
        span.integer("http.response.status_code", status);
        span.integer("undaunted.attempt", Some(attempt.number));
        span.text("undaunted.target", Some(&attempt.target));
        span.text("undaunted.model", destination.model.as_deref().filter(|it| self.model.as_deref() != Some(it)));
        span.wait("undaunted.wait", attempt.wait);
        span.text("undaunted.changes", Some(&*attempt.changes.join("; ")).filter(|changes| !changes.is_empty()));
        span.flag("undaunted.hedge", attempt.hedge);
        span.flag("undaunted.cancelled", !has_won && failure.is_none());
        // Not under the conventions' name, or a backend that adds up tokens would count these twice.
        span.integer("undaunted.unused_tokens", attempt.usage.filter(|_| !has_won).map(|usage| usage.total()));
        if let Some(failure) = failure {
            span.word("undaunted.failure.kind", Some(failure.kind.as_str()));
            span.float("undaunted.failure.wait_hint", failure.wait_hint.map(|hint| hint.as_secs_f64()));
            // On the winner, a failure is only a remark on the answer.
            if !has_won {
                span.word("error.type", Some(failure.kind.as_str()));
                span.error = Some(one_line(&failure.to_string()).into_owned());
            }
        }
        span
    }

    fn known_method(&self) -> Option<&'static str> {
        let method = self.http_method.as_deref()?;
        HTTP_METHODS.into_iter().find(|known| *known == method)
    }
}

/// Records where a span's request goes, and returns the host.
fn locate<'a>(span: &mut Span, destination: &'a Destination<'_>) -> Option<&'a str> {
    let (host, port) = destination.host_and_port()?;
    span.text("server.address", Some(host));
    span.integer("server.port", Some(port));
    Some(host)
}
