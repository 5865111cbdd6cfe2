//! Puts one provider's error into another's envelope, so that the client's SDK raises what it would have.

use crate::Kind;
use crate::dialect::Dialect;
use crate::dialect::json::{Json, Out, Text, escape, put};

/// The most that is kept of an error that is not JSON, such as a gateway's page.
const MAX_PLAIN_TEXT: usize = 2000;

/// The body of an error of this `status` and `kind` in `dialect`, with the message of the `original`.
pub fn error_body(dialect: Dialect, status: u16, kind: Kind, original: &[u8]) -> Vec<u8> {
    let document = Json::parse(original).and_then(|json| json.items().next()).unwrap_or_default();
    let error = document.get("error").or(document.get("response").get("error")).or(document);
    let [message, other_message, code] = error.fields(["message", "Message", "code"]);
    let mut plain = String::new();
    escape(&String::from_utf8_lossy(&original[..original.len().min(MAX_PLAIN_TEXT)]), &mut plain);
    let message = message.or(other_message).or(error).text().unwrap_or(Text(&plain));

    let (class, google_status) = match status {
        401 => ("authentication_error", "UNAUTHENTICATED"),
        402 => ("billing_error", "FAILED_PRECONDITION"),
        403 => ("permission_error", "PERMISSION_DENIED"),
        404 => ("not_found_error", "NOT_FOUND"),
        413 => ("request_too_large", "INVALID_ARGUMENT"),
        429 => ("rate_limit_error", "RESOURCE_EXHAUSTED"),
        ..500 => ("invalid_request_error", "INVALID_ARGUMENT"),
        503 | 529 => ("overloaded_error", "UNAVAILABLE"),
        504 => ("timeout_error", "DEADLINE_EXCEEDED"),
        _ => ("api_error", "INTERNAL"),
    };
    // The codes on which OpenAI's clients and their frameworks act.
    let code = match kind {
        Kind::ContextTooLong => Text("context_length_exceeded"),
        Kind::QuotaExhausted => Text("insufficient_quota"),
        Kind::RateLimited => Text("rate_limit_exceeded"),
        _ => code.text().unwrap_or(Text(kind.as_str())),
    };
    let body = Out::written(|out| match dialect {
        Dialect::Anthropic => put!(out, {"type": "error", "error": {"type": class, "message": message}}),
        Dialect::Gemini => put!(out, {"error": {"code": status, "message": message, "status": google_status}}),
        Dialect::OpenAi => put!(out, {"error": {
            "message": message, "type": (if status < 500 { class } else { "server_error" }), "param": null,
            "code": code,
        }}),
    });
    body.into_bytes()
}
