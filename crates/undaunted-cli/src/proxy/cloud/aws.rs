//! AWS's signatures, and the binary frames in which Bedrock streams Anthropic's events.

use std::time::SystemTime;

use aws_credential_types::Credentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder, write_message_to};
use aws_smithy_types::event_stream::{Header, Message};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::BytesMut;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Request};
use serde_json::{Value, json};
use undaunted::dialect::json::Object;
use undaunted::stream::{Fields, frames};
use undaunted::{Failure, Kind};

/// An access key's id, its secret, and any session token.
pub(super) type Keys = (String, String, Option<String>);

/// Replaces any signature that the request has. `body_hash` is SHA-256, in hexadecimal.
pub(super) fn sign<B>(
    request: &mut Request<B>,
    body_hash: String,
    keys: Keys,
    region: &str,
    service: &str,
) -> Result<(), String> {
    for name in [AUTHORIZATION.as_str(), "x-amz-date", "x-amz-security-token", "x-amz-content-sha256"] {
        request.headers_mut().remove(name);
    }
    let unsignable = || "the request cannot be signed with these keys".to_owned();
    let identity = Credentials::new(keys.0, keys.1, keys.2, None, "undaunted").into();
    let builder = SigningParams::builder().identity(&identity).region(region).name(service).time(SystemTime::now());
    let parameters = builder.settings(SigningSettings::default()).build().map_err(|_| unsignable())?.into();
    let covered =
        request.headers().iter().filter(|(name, _)| *name == CONTENT_TYPE || name.as_str().starts_with("x-amz"));
    let covered = covered.filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
    let body = SignableBody::Precomputed(body_hash);
    let signed = SignableRequest::new(request.method().as_str(), request.uri().to_string(), covered, body)
        .and_then(|signable| aws_sigv4::http_request::sign(signable, &parameters));
    for header in signed.map_err(|_| unsignable())?.into_parts().0.into_parts().0 {
        let mut value = HeaderValue::try_from(header.value()).map_err(|_| unsignable())?;
        value.set_sensitive(true);
        request.headers_mut().insert(header.name(), value);
    }
    Ok(())
}

/// Turns Bedrock's frames into the server-sent events that they carry.
pub(in crate::proxy) struct Decoder {
    frames: MessageFrameDecoder,
    unread: BytesMut,
}

impl Decoder {
    pub(in crate::proxy) fn new() -> Self {
        Self { frames: MessageFrameDecoder::new_with_size_limits(), unread: BytesMut::new() }
    }

    pub(in crate::proxy) fn decode(&mut self, bytes: &[u8]) -> Result<Vec<u8>, Failure> {
        let corrupt = || Failure::new(Kind::Network).with_reason("a frame of the event stream is corrupt");
        self.unread.extend_from_slice(bytes);
        let mut events = Vec::new();
        while let DecodedFrame::Complete(frame) = self.frames.decode_frame(&mut self.unread).map_err(|_| corrupt())? {
            let header = |name: &str| {
                let header = frame.headers().iter().find(|header| header.name().as_str() == name)?;
                Some(header.value().as_string().ok()?.as_str())
            };
            let payload: Value = serde_json::from_slice(frame.payload()).unwrap_or_default();
            let data = match (header(":exception-type").or(header(":error-code")), payload["bytes"].as_str()) {
                (Some(kind), _) => {
                    let message = payload["message"].as_str().or(header(":error-message")).unwrap_or(kind);
                    json!({"type": "error", "error": {"type": kind, "message": message}}).to_string().into_bytes()
                }
                (None, Some(chunk)) => BASE64_STANDARD.decode(chunk).map_err(|_| corrupt())?,
                (None, None) => continue,
            };
            let name = Object::parse(&data).ok().and_then(|event| event.text("type")).ok_or_else(corrupt)?;
            let [name, data] = [name, String::from_utf8_lossy(&data)].map(|text| text.replace(['\r', '\n'], " "));
            events.extend(format!("event: {name}\ndata: {data}\n\n").bytes());
        }
        Ok(events)
    }
}

/// Turns whole server-sent events into Bedrock's frames.
pub(super) fn encode(events: &[u8]) -> Vec<u8> {
    let mut encoded = Vec::new();
    for Fields { event, data, .. } in frames(events).filter_map(Fields::of) {
        let (kind, (name, value), payload) = if event == Some("error") {
            let error = data.parse::<Value>().unwrap_or_default()["error"].take();
            let exception = (":exception-type", exception_for(error["type"].as_str().unwrap_or_default()));
            ("exception", exception, json!({"message": error["message"]}))
        } else {
            ("event", (":event-type", "chunk".to_owned()), json!({"bytes": BASE64_STANDARD.encode(&*data)}))
        };
        let headers =
            [(":message-type", kind.to_owned()), (name, value), (":content-type", "application/json".to_owned())];
        let headers = headers
            .map(|(name, value)| Header::new(name, aws_smithy_types::event_stream::HeaderValue::String(value.into())));
        // Only a frame of 4 GiB fails, and no event is more than 16 MiB.
        let _ = write_message_to(&Message::new_from_parts(headers.into(), payload.to_string()), &mut encoded);
    }
    encoded
}

fn exception_for(kind: &str) -> String {
    let exception = match kind {
        own if own.ends_with("Exception") && own.len() < 64 => own,
        "rate_limit_error" => "throttlingException",
        "overloaded_error" => "serviceUnavailableException",
        "invalid_request_error" => "validationException",
        "timeout_error" => "modelTimeoutException",
        _ => "modelStreamErrorException",
    };
    exception.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_survive_the_frames_however_those_are_split_and_a_flipped_bit_is_noticed() {
        let error = r#"{"type":"error","error":{"type":"throttlingException","message":"Slow down"}}"#;
        let events = format!("event: ping\ndata: {{\"type\":\"ping\"}}\n\nevent: error\ndata: {error}\n\n");
        let mut encoded = encode(events.as_bytes());
        for size in [1, 13, 1000] {
            let mut decoder = Decoder::new();
            assert_eq!(
                Vec::from_iter(encoded.chunks(size).flat_map(|it| decoder.decode(it).unwrap())),
                events.as_bytes()
            );
        }
        encoded[90] ^= 1;
        assert_eq!(Decoder::new().decode(&encoded).unwrap_err().kind, Kind::Network);
    }
}
