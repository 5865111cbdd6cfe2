//! What a call needs of a client in the same process, which sends the call's attempts itself.

use std::fmt::Debug;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use undaunted::driver::SkippingClock;
use undaunted::gate::Gates;
use undaunted::recovery::Signal;
use undaunted::{Kind, Report};

use crate::http_client::{Body, HttpError};

/// Marks a request that carries its target's credential, to which the host must not add the client's.
#[derive(Clone, Copy)]
pub(super) struct HasOwnCredential;

/// The client's side of one call.
pub(super) trait Host: Debug + Send + Sync {
    /// The gates that it shares with the other callers in its process.
    fn gates(&self) -> &Gates;

    /// The clock by which those gates go.
    fn clock(&self) -> &SkippingClock;

    /// Ready once it has told all that it knows of the running attempts, so that their timers may be looked at.
    fn poll_caught_up(&self, context: &mut Context<'_>) -> Poll<()>;

    /// Sends the attempt with this number. Dropping the future or the body ends the exchange.
    /// `signal` is told of any wait for a connection.
    fn send<'a>(
        self: Arc<Self>,
        attempt: u32,
        request: Request<Bytes>,
        signal: &'a (dyn Fn(Signal) + Sync),
    ) -> BoxFuture<'a, Result<Response<Body>, HttpError>>;

    /// The client's answer is to be this attempt's, as it comes.
    fn note_committed(&self, attempt: u32);

    /// The call has ended, in whatever way.
    fn note_report(&self, report: &Report);

    /// The reply is an error of our own, since the leading target gave no response.
    fn note_unanswered(&self, kind: Kind);
}
