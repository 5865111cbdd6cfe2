//! Errors inside a stream, in the one form that each official SDK raises. Some forms that providers use are
//! yielded as ordinary events, which would let a failure pose as a short answer.

use bytes::Bytes;
use serde_json::{Map, Value};

use super::event::event;
use crate::config::Dialect;
use crate::proxy::problem::Problem;
use crate::proxy::request::Api;

/// The target's own error in the dialect's envelope, with anything that it lacks taken from `ours`.
pub(in crate::proxy) fn error_document(dialect: Dialect, original: &[u8], ours: &Problem) -> Value {
    let mut document = ours.document(dialect);
    let mut original = match serde_json::from_slice(original) {
        Ok(Value::Array(mut items)) if !items.is_empty() => items.swap_remove(0),
        Ok(original) => original,
        Err(_) => return document,
    };
    let nested = ["/error", "/response/error", "/choices/0/error"]
        .into_iter()
        .find_map(|path| original.pointer_mut(path).map(Value::take).filter(|error| !error.is_null()));
    let mut error = match (nested, &mut original) {
        (Some(Value::Object(error)), _) => error,
        (Some(message @ Value::String(_)), _) => Map::from_iter([("message".to_owned(), message)]),
        (None, Value::Object(flat)) if flat.get("message").is_some_and(Value::is_string) => std::mem::take(flat),
        _ => return document,
    };
    let needed: &[&str] = if dialect == Dialect::Gemini { &["code", "message"] } else { &["message"] };
    for key in needed {
        error.entry(*key).or_insert_with(|| document["error"][key].take());
    }
    document["error"] = error.into();
    if let Some(request) = original.get_mut("request_id") {
        document["request_id"] = request.take();
    }
    document
}

/// An error document as the last event of a stream.
pub(in crate::proxy) fn error_event(api: Api, mut document: Value) -> Bytes {
    match api {
        Api::Messages => event(Some("error"), &document),
        // Nested for the SDK to raise, and flat for clients that follow the published type.
        Api::Responses => {
            document["type"] = "error".into();
            for key in ["code", "message", "param"] {
                document[key] = document["error"][key].clone();
            }
            document["sequence_number"] = 0.into();
            event(Some("error"), &document)
        }
        Api::Chat | Api::Completions | Api::Gemini => event(None, &document),
    }
}
