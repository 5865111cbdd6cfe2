//! Classifies a whole HTTP response, whatever its status.

use std::time::SystemTime;

use http::HeaderMap;

use super::api::Api;
use super::error_response::classify_status;
use super::hint;
use super::rules::Context;
use super::success::{Expected, Reading};
use crate::{Failure, Kind};

/// Classifies a whole response from a model provider, or from a gRPC, GraphQL or MCP server.
///
/// `None` is a success. A 2xx body is read too, as it may hold an error, a finish reason or a stream
/// that was cut. The body must already be decompressed, and gRPC's trailers be among the `headers`.
/// Absolute times count from the `date` header, or from `now` if there is none.
pub fn classify(status: u16, headers: &HeaderMap, body: &[u8], now: SystemTime) -> Option<Failure> {
    read(status, headers, body, now).failure
}

/// As [`classify`], with the tokens used, from the same pass over the body.
pub fn read(status: u16, headers: &HeaderMap, body: &[u8], now: SystemTime) -> Reading {
    read_as(Expected::Anything, Context::default(), status, headers, body, now)
}

/// A request for a model to generate, which lets more be read from its response than [`read`] can.
///
/// - A 200 with no answer in it, such as a login page, is a failure.
/// - Any 4xx that does not plainly blame the request is worth a fallback.
/// - A finish reason that is not known is noted, as a guess that is
///   [`Answered`](crate::failure::Circumstance::Answered).
/// - A complaint that a whole request is not valid JSON is retried.
///
/// ```
/// use std::time::SystemTime;
/// use undaunted::dialect::{Api, Generation};
///
/// let chat = Generation::default().with_api(Api::Chat);
/// let reading = chat.read(200, &Default::default(), b"<html>Sign in</html>", SystemTime::now());
/// assert_eq!(reading.failure.unwrap().action, undaunted::Action::Retry);
/// ```
#[derive(Clone, Copy, Default)]
pub struct Generation<'a> {
    api: Option<Api>,
    request: Option<&'a [u8]>,
}

impl<'a> Generation<'a> {
    /// Sets the API in whose shape the answer must be. Without it, any API's will do.
    #[must_use]
    pub fn with_api(self, api: Api) -> Self {
        Self { api: Some(api), ..self }
    }

    /// Sets the body that was sent. Without it, that is taken to have been valid JSON, as an SDK's is.
    #[must_use]
    pub fn with_request(self, request: &'a [u8]) -> Self {
        Self { request: Some(request), ..self }
    }

    /// Reads the response, as [`read`] does.
    pub fn read(self, status: u16, headers: &HeaderMap, body: &[u8], now: SystemTime) -> Reading {
        // Under 202 and the like, a gateway says where the answer will be.
        let expected = if matches!(status, 200 | 204) { Expected::Answer(self.api) } else { Expected::Anything };
        let context = Context { is_generation: true, request: self.request, ..Context::default() };
        read_as(expected, context, status, headers, body, now)
    }
}

fn read_as(
    expected: Expected,
    context: Context<'_>,
    status: u16,
    headers: &HeaderMap,
    body: &[u8],
    now: SystemTime,
) -> Reading {
    if !(200..300).contains(&status) || headers.contains_key("grpc-status") {
        return Reading { failure: classify_status(status, headers, body, now, context), usage: None };
    }
    let mut reading = expected.read(status, headers, body);
    reading.failure = reading.failure.map(|mut failure| {
        // A stream's headers were sent before it went wrong, so they speak only of rate limits.
        if failure.kind == Kind::RateLimited {
            let origin = hint::origin(headers, now);
            failure.wait_hint = hint::from_headers(headers, origin)
                .or(failure.wait_hint)
                .or_else(|| hint::from_buckets(headers, origin));
        }
        failure.with_status(status)
    });
    reading
}
