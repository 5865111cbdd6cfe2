//! Errors of our own, in the shape that each dialect's SDK reads.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{HeaderValue, StatusCode};
use serde_json::{Value, json};
use undaunted::Kind;
use undaunted::recovery::WriteIdentity;

use super::limits::{Excess, MAX_BODY};
use super::reply::{Reply, SHOULD_RETRY};
use crate::config::Dialect;

/// Something that the proxy itself has to tell a client.
#[derive(Debug, Clone)]
pub(super) struct Problem {
    pub(super) status: StatusCode,
    pub(super) code: &'static str,
    message: String,
    /// When the client's own retry is welcome, if it is.
    come_back: Option<Duration>,
    /// The write in the ledger that it is about.
    write: Option<WriteIdentity>,
}

impl Problem {
    pub(super) fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into(), come_back: None, write: None }
    }

    pub(super) fn busy(message: impl Into<String>) -> Self {
        let come_back = Some(Duration::from_secs(1));
        Self { come_back, ..Self::new(StatusCode::SERVICE_UNAVAILABLE, "proxy_busy", message) }
    }

    /// The client is about to time out. Its user sees this only if it has no retry left.
    pub(super) fn ask_again(route: &str) -> Self {
        let message = format!(
            "the call on the route `{route}` was still waiting for its target when the client's timeout passed; \
             raise that timeout, or the client's number of retries"
        );
        Self {
            come_back: Some(Duration::from_millis(1)),
            ..Self::new(StatusCode::GATEWAY_TIMEOUT, "still_waiting", message)
        }
    }

    pub(super) fn about(self, write: Option<WriteIdentity>) -> Self {
        Self { write, ..self }
    }

    /// A call ended without a word, which only a panic can make it do.
    pub(super) fn unanswered() -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "proxy_error", "the call ended with no answer; see the log")
    }

    /// A call that failed without an error response from a target.
    pub(super) fn failed(kind: Kind, message: impl Into<String>) -> Self {
        Self::new(Self::status_for(kind), kind.as_str(), message)
    }

    pub(super) fn status_for(kind: Kind) -> StatusCode {
        match kind {
            Kind::Timeout => StatusCode::GATEWAY_TIMEOUT,
            Kind::Overloaded => StatusCode::SERVICE_UNAVAILABLE,
            Kind::RateLimited | Kind::QuotaExhausted => StatusCode::TOO_MANY_REQUESTS,
            Kind::Conflict => StatusCode::CONFLICT,
            Kind::NotFound => StatusCode::NOT_FOUND,
            Kind::Auth => StatusCode::UNAUTHORIZED,
            Kind::Permission => StatusCode::FORBIDDEN,
            Kind::ContextTooLong | Kind::InvalidRequest | Kind::ContentBlocked => StatusCode::BAD_REQUEST,
            _ => StatusCode::BAD_GATEWAY,
        }
    }

    /// The error as a JSON document.
    pub(super) fn document(&self, dialect: Dialect) -> Value {
        let message = format!("undaunted: {}", self.message);
        let (class, google_status) = match self.status.as_u16() {
            401 => ("authentication_error", "UNAUTHENTICATED"),
            403 => ("permission_error", "PERMISSION_DENIED"),
            404 => ("not_found_error", "NOT_FOUND"),
            413 => ("request_too_large", "INVALID_ARGUMENT"),
            429 => ("rate_limit_error", "RESOURCE_EXHAUSTED"),
            ..500 => ("invalid_request_error", "INVALID_ARGUMENT"),
            503 => ("overloaded_error", "UNAVAILABLE"),
            504 => ("timeout_error", "DEADLINE_EXCEEDED"),
            _ => ("api_error", "UNAVAILABLE"),
        };
        match dialect {
            Dialect::Anthropic => json!({"type": "error", "error": {"type": class, "message": message}}),
            Dialect::Gemini => {
                json!({"error": {"code": self.status.as_u16(), "message": message, "status": google_status}})
            }
            Dialect::OpenAi | Dialect::Http => {
                let class = if self.status.is_client_error() { class } else { "server_error" };
                let mut error = json!({"message": message, "type": class, "param": null, "code": self.code});
                if let Some(write) = &self.write {
                    error["write"] = json!(write);
                }
                json!({"error": error})
            }
        }
    }

    pub(super) fn reply(&self, dialect: Dialect) -> Reply {
        let mut reply = Reply::json(self.status, &self.document(dialect));
        match self.come_back {
            None => drop(reply.headers.insert(SHOULD_RETRY, HeaderValue::from_static("false"))),
            Some(wait) if wait.subsec_nanos() == 0 => drop(reply.headers.insert(RETRY_AFTER, wait.as_secs().into())),
            Some(wait) => {
                reply.headers.insert(SHOULD_RETRY, HeaderValue::from_static("true"));
                reply.headers.insert("retry-after-ms", wait.subsec_millis().into());
            }
        }
        reply
    }
}

impl Excess {
    pub(super) fn describe(self) -> String {
        match self {
            Self::Body => format!("larger than the limit of {} MiB", MAX_BODY >> 20),
            Self::Memory => "too large for the memory that `max_held_mib` has left".to_owned(),
        }
    }
}

impl From<Excess> for Problem {
    fn from(excess: Excess) -> Self {
        let message = format!("the request is {}", excess.describe());
        match excess {
            Excess::Memory => Self::busy(message),
            Excess::Body => Self::new(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", message),
        }
    }
}
