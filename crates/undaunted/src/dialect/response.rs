//! Classifies a whole HTTP response.

use std::convert::Infallible;
use std::time::SystemTime;

use futures_util::{FutureExt, StreamExt, stream};
use http::HeaderMap;
use serde_json::value::RawValue;
use sse_stream::{Sse, SseByteStream};

use super::answer::Answer;
use super::evidence::Evidence;
use super::hint::{self, header};
use super::stream::cut_short;
use super::{StreamReader, rules};
use crate::{Action, Delivery, Failure, Kind, Usage};

/// What a response says of how its call went.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reading {
    /// `None` for a success.
    pub failure: Option<Failure>,
    /// The tokens used, where the response gives them.
    pub usage: Option<Usage>,
}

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
    if !(200..300).contains(&status) || headers.contains_key("grpc-status") {
        return Reading { failure: classify_http(status, headers, body, now), usage: None };
    }
    let mut reading = read_success(status, headers, body);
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

/// Classifies a response from an ordinary API, where a 2xx is a success whatever its body holds.
///
/// Only an error's body is read, so there is no need to wait for any other.
pub fn classify_http(status: u16, headers: &HeaderMap, body: &[u8], now: SystemTime) -> Option<Failure> {
    let grpc = header(headers, "grpc-status").and_then(rules::grpc_name);
    let error_status = (status >= 400).then_some(status);
    let mut evidence = match (grpc, error_status) {
        (Some(name), _) => {
            let mut evidence = Evidence::from_text(&header(headers, "grpc-message").unwrap_or("").replace("%20", " "));
            evidence.codes = vec![name.to_owned()];
            evidence
        }
        (None, Some(_)) => error_evidence(trim(body)),
        (None, None) => return None,
    };
    if let Some(code) = header(headers, "x-amzn-errortype") {
        evidence.add_code(code);
    }
    // GitHub throttles with 403.
    if status == 403 && (headers.contains_key("retry-after") || hint::empty_buckets(headers).next().is_some()) {
        evidence.add_code("rate_limited");
    }

    let origin = hint::origin(headers, now);
    let stated = hint::from_headers(headers, origin).or(evidence.wait);
    let mut failure = rules::judge(&evidence, error_status, stated).with_status(status);
    if stated.is_none() && matches!(failure.kind, Kind::RateLimited | Kind::QuotaExhausted) {
        let reset = hint::from_buckets(headers, origin).or_else(|| hint::from_buckets(&evidence.headers, origin));
        failure.wait_hint = reset.or(failure.wait_hint);
    }
    // A message that is too large may be the reply, so that refusal is not among these.
    let grpc_refusal = [Kind::InvalidRequest, Kind::Auth, Kind::Permission, Kind::NotFound, Kind::RateLimited];
    if grpc.is_some() && grpc_refusal.contains(&failure.kind) {
        failure.delivery = Delivery::Refused;
    }
    Some(obey_headers(failure, headers))
}

fn obey_headers(failure: Failure, headers: &HeaderMap) -> Failure {
    let flag = |name| header(headers, name)?.to_ascii_lowercase().parse().ok();
    if let Some(retry) = flag("stripe-should-retry") {
        // No fallback can stand in for a payment.
        rules::obey(failure, retry, Action::Stop, "`stripe-should-retry`")
    } else if let Some(retry) = flag("x-should-retry") {
        rules::obey(failure, retry, Action::Switch, "`x-should-retry`")
    } else if header(headers, "grpc-retry-pushback-ms").is_some_and(|ms| ms.parse::<u64>().is_err()) {
        rules::obey(failure, false, Action::Switch, "`grpc-retry-pushback-ms`")
    } else {
        failure
    }
}

fn error_evidence(body: &[u8]) -> Evidence {
    let last_event = is_event_stream(body)
        .then(|| events(body).filter_map(|event| event.data).filter(|data| data != "[DONE]").last());
    Evidence::from_body(last_event.flatten().as_ref().map_or(body, |data| data.as_bytes()))
}

/// Goes by the body's own shape, since providers send JSON labelled as a stream, and the reverse.
fn read_success(status: u16, headers: &HeaderMap, body: &[u8]) -> Reading {
    let body = trim(body);
    let content_type = || header(headers, "content-type").unwrap_or("");
    let cut = || Reading { failure: Some(cut_short()), usage: None };
    let read = match body.first() {
        Some(b'{') => read_documents(body),
        Some(b'[') => read_array(body),
        Some(_) if is_event_stream(body) && (content_type().contains("event-stream") || has_data(body)) => {
            return read_events(body);
        }
        None if status == 200 && header(headers, "content-length").is_none() => {
            let promised = content_type().contains("json") || content_type().contains("event-stream");
            return if promised { cut() } else { Reading::default() };
        }
        _ => return Reading::default(),
    };
    match read {
        Ok(reading) => reading,
        Err(error) if error.is_eof() && status != 206 => cut(),
        Err(_) => Reading::default(),
    }
}

/// One document, or Ollama's stream of one a line. Any other series is a file of records.
fn read_documents(body: &[u8]) -> serde_json::Result<Reading> {
    let mut documents = serde_json::Deserializer::from_slice(body).into_iter::<Answer<'_>>();
    let mut start = 0;
    while let Some(answer) = documents.next().transpose()? {
        let end = documents.byte_offset();
        let goes_on = answer.promises_more();
        let reading = answer.read(&body[start..end]);
        if !goes_on || reading.failure.is_some() {
            return Ok(if start == 0 && end < body.len() && !goes_on { Reading::default() } else { reading });
        }
        start = end;
    }
    Ok(Reading { failure: Some(cut_short()), usage: None })
}

/// Gemini's stream without `alt=sse`, or its error wrapped in a list.
fn read_array(body: &[u8]) -> serde_json::Result<Reading> {
    let items: Vec<&RawValue> = serde_json::from_slice(body)?;
    if items.is_empty() {
        return Ok(Reading::default());
    }
    let mut reader = StreamReader::new();
    for item in items {
        reader.read(None, item.get());
    }
    Ok(Reading { failure: reader.end(), usage: reader.usage() })
}

fn read_events(body: &[u8]) -> Reading {
    let mut reader = StreamReader::new();
    for event in events(body) {
        reader.read(event.event.as_deref(), event.data.as_deref().unwrap_or(""));
    }
    Reading { failure: reader.end(), usage: reader.usage() }
}

fn is_event_stream(body: &[u8]) -> bool {
    ["data:", "event:", "id:", "retry:", ":"].iter().any(|field| body.starts_with(field.as_bytes()))
}

fn has_data(body: &[u8]) -> bool {
    events(body).any(|event| event.data.is_some())
}

fn events(body: &[u8]) -> impl Iterator<Item = Sse> {
    // The blank line ends a last event that has lost its own.
    let mut events = SseByteStream::new(stream::iter([body, b"\n\n"].map(Ok::<_, Infallible>)));
    std::iter::from_fn(move || events.next().now_or_never()??.ok())
}

fn trim(body: &[u8]) -> &[u8] {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii()
}
