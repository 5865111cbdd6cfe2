//! What the engine knows of providers' errors. Failures are returned as JSON.

use napi::Result;
use napi_derive::napi;
use undaunted_bridge::classify;

use crate::convert::{invalid, parse, stringify};

/// Classifies a response. `headers` is a JSON list of pairs.
#[napi]
pub fn classify_response(status: u16, headers: String, body: String, from_model: bool) -> Result<Option<String>> {
    let headers: Vec<(String, String)> = parse(&headers)?;
    Ok(classify::classify_response(status, &headers, body.as_bytes(), from_model).map(stringify))
}

/// Classifies a provider's error that came with no error status.
#[napi]
pub fn classify_error(body: String) -> String {
    stringify(classify::classify_error(body.as_bytes()))
}

/// The failure of a 200 that holds no answer.
#[napi]
pub fn no_answer() -> String {
    stringify(classify::no_answer())
}

/// What usually follows a failure of this kind.
#[napi]
pub fn usual_action(kind: String) -> Result<&'static str> {
    Ok(classify::kind(&kind).map_err(invalid)?.usual_action().as_str())
}
