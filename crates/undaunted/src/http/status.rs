//! Turns an error response into an error that keeps what the classifier needs.

use std::time::SystemTime;

use bytes::Bytes;

use super::body::{BoxError, ReadAhead};
use crate::dialect::classify_http;
use crate::failure::Failure;
use crate::status_error::StatusError;

/// Like reqwest's method of the same name, but its [`StatusError`] has read the headers and body. So
/// `Retry-After` is obeyed, and a 429 for an empty account is told from one that will pass.
pub async fn error_for_status(response: reqwest::Response) -> Result<reqwest::Response, BoxError> {
    if response.status().as_u16() < 400 {
        return Ok(response);
    }
    let (parts, body) = ReadAhead::read(http::Response::from(response)).await?.into_parts();
    let failure = classify_http(parts.status.as_u16(), &parts.headers, body.start(), SystemTime::now());
    let failure = failure.unwrap_or(Failure::new(crate::Kind::Other));
    Err(Box::new(StatusError {
        status: parts.status,
        headers: parts.headers,
        body: Bytes::copy_from_slice(body.start()),
        failure,
    }))
}
