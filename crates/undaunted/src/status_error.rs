//! An error that keeps what the classifier and a user's rules need of a response.

use bytes::Bytes;
use http::{HeaderMap, StatusCode};

use crate::failure::Failure;

/// A response with an error status.
#[derive(Debug, thiserror::Error)]
#[error("HTTP {status}")]
#[non_exhaustive]
pub struct StatusError {
    /// Its status.
    pub status: StatusCode,
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body, or about the first 8 MiB of it.
    pub body: Bytes,
    /// How it is classified.
    #[source]
    pub failure: Failure,
}
