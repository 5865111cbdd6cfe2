//! What stands in for `aws.rs` in a build without the `aws` feature.

use http::Request;
use undaunted::{Action, Failure, Kind};

const MISSING: &str = "this build has no `aws` feature, which Bedrock's signatures and streams need";

pub(super) type Keys = (String, String, Option<String>);

pub(super) fn sign<B>(_: &mut Request<B>, _: String, _: Keys, _: &str, _: &str) -> Result<(), String> {
    Err(MISSING.to_owned())
}

pub(in crate::proxy) struct Decoder;

impl Decoder {
    pub(in crate::proxy) fn new() -> Self {
        Self
    }

    pub(in crate::proxy) fn decode(&mut self, _: &[u8]) -> Result<Vec<u8>, Failure> {
        Err(Failure::new(Kind::Other).with_action(Action::Switch).with_reason(MISSING))
    }
}

/// Never called, since such a build passes a Bedrock client's streams on unread.
pub(super) fn encode(events: &[u8]) -> Vec<u8> {
    events.to_vec()
}
