//! What the event loop asks of a client, and tells it.

use std::task::Waker;
use std::time::Instant;

use undaunted::{Failure, RateLimits};

use crate::simulate::workload::Request;

/// One client serves every agent of a scenario, as a shared proxy would.
pub(in crate::simulate) trait Client {
    type Call;

    fn begin(&mut self, now: Instant, request: Request, seed: u64) -> Self::Call;

    /// It is asked while attempts run too, and keeps their timers itself.
    fn poll(&mut self, call: &mut Self::Call, now: Instant, waker: &Waker) -> Next;

    fn handle(&mut self, call: &mut Self::Call, now: Instant, attempt: u32, event: Event);
}

pub(in crate::simulate) enum Next {
    Send {
        attempt: u32,
        target: usize,
    },
    /// Drop this attempt.
    Abandon(u32),
    /// Until this time, or until woken, or until an attempt has an event.
    Wait(Option<Instant>),
    Succeed,
    Fail,
}

pub(in crate::simulate) enum Event {
    Headers(RateLimits),
    /// A piece of a stream, which goes straight to the agent.
    Content,
    /// The attempt has ended well.
    Answer,
    /// The attempt has ended badly.
    Refusal(Failure),
}
