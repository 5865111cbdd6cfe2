//! One attempt, and what it brings back.

use std::sync::Arc;

use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use undaunted::dialect::Api;
use undaunted::driver::{self, Signals};
use undaunted::recovery::Signal;
use undaunted::{Failure, Kind};

use super::context::Call;
use crate::proxy::reply::Reply;
use crate::sync::lock;

pub(super) type Ended = driver::Ended<Output>;

/// What a target said that the client has not been sent.
pub(super) enum Output {
    Reply(Reply),
    /// The headers of a 2xx that failed, and its error event or its body.
    Disguised(HeaderMap, String),
}

pub(super) struct Exchange {
    pub(super) call: Arc<Call>,
    pub(super) number: u32,
    /// The index of its target.
    pub(super) target: usize,
    pub(super) signals: Signals,
}

impl Exchange {
    /// Makes this attempt the client's answer, under this head unless a keep-alive has brought one already.
    pub(super) fn commit(&self, status: StatusCode, headers: &HeaderMap) {
        self.signals.send(Signal::Committed);
        self.call.inbound.host.as_ref().inspect(|host| host.note_committed(self.number));
        // A long stream need not hold a request that will not be sent again.
        lock(&self.call.revisions).forget_request();
        self.call.responder.open(status, headers, &self.call.provenance(self.number, self.target));
    }

    /// Sends the client a piece of the body. A slow reader's time is not the target's silence.
    pub(super) async fn deliver(&self, piece: Bytes) {
        if self.call.continues() {
            lock(&self.call.revisions).note_told(&piece);
        }
        if let Some(room) = self.call.responder.send(piece) {
            self.signals.send(Signal::Stalled);
            room.await;
            self.signals.send(Signal::Resumed);
        }
    }

    /// Whether its answer is a Response that a later request may look for at the primary, in vain.
    pub(super) fn may_pin_a_response(&self) -> bool {
        self.call.meaning.api == Some(Api::Responses) && self.call.route.upstreams[self.target].is_fallback
    }

    pub(super) fn signal(&self, signal: Signal) {
        if signal == Signal::Content {
            self.call.note_resumed();
        }
        self.signals.send(signal);
    }
}

/// Once keep-alives have promised the client events, nothing else will do.
pub(super) fn not_a_stream() -> Failure {
    Failure::new(Kind::Other).with_reason("a request for a stream was answered with something else")
}
