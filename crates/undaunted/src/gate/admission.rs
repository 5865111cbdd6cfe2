//! What a caller brings to a gate, and what it is told.

use std::task::Waker;
use std::time::Instant;

use super::breaker::Admission;
use super::queue::QueuePosition;
use super::silence::Watch;
use crate::policy::Values;
use crate::usage::Usage;

/// One call's state at one gate.
#[derive(Debug, Default)]
pub(crate) struct Waiter {
    pub(super) position: QueuePosition,
    /// The end of the call's own backoff, which a recovery cuts short.
    pub(crate) rest_until: Option<Instant>,
    /// The end of the wait that the target asked of this call, which nothing cuts short.
    pub(crate) not_before: Option<Instant>,
    /// The breaker's era when the backoff began.
    pub(super) era: u64,
    /// The gate's count of ended waits at that time.
    pub(super) waits_ended: u32,
    pub(super) failures_counted: u8,
    pub(super) refusals: u8,
    /// Its latest failure here was a timeout in silence.
    pub(super) was_unheard: bool,
    /// Smaller requests have been starving it, so those who came later wait out its backoff with it.
    pub(super) holds_line: bool,
    pub(super) holds: u8,
    /// Until then, while the gate is open, it leaves the probing to others.
    pub(super) aside_until: Option<Instant>,
}

impl Waiter {
    pub(crate) fn is_waiting(&self) -> bool {
        self.position.is_waiting()
    }

    /// When the call itself is willing to send, if that is after `now`.
    pub(crate) fn ready_at(&self, now: Instant) -> Option<Instant> {
        self.rest_until.max(self.not_before).filter(|ready| *ready > now)
    }
}

/// A caller's request to send.
pub(crate) struct AdmitRequest<'a> {
    pub(crate) now: Instant,
    pub(crate) limits: &'a Values,
    /// The tokens that the request is expected to use; 0 if that is not known.
    pub(crate) cost: u64,
    pub(crate) is_stream: bool,
    /// Woken when it is worth asking again. Without one, the caller does not join the queue.
    pub(crate) waker: Option<&'a Waker>,
    /// The caller has no other target, so it will try even one that looks hopeless.
    pub(crate) last_resort: bool,
}

#[derive(Debug)]
pub(crate) enum Answer {
    Enter(Permit),
    Wait(WaitEstimate),
    /// Open, and the caller's policy is not to wait.
    Open {
        until: Instant,
    },
    QueueFull,
}

/// Why a caller cannot send yet.
#[derive(Debug, Clone, Copy)]
pub(crate) struct WaitEstimate {
    /// When to ask again, if not woken sooner.
    pub(crate) ask_at: Option<Instant>,
    /// Nothing can let the caller in before this.
    pub(crate) earliest: Instant,
    /// A guess at when its turn will come.
    pub(crate) expected: Instant,
    pub(crate) health: Health,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Health {
    Up,
    /// It is up, but has no room for more than those already waiting.
    Saturated,
    /// The gate is open.
    Down,
    /// Waiting is unlikely to help: it has no credit, or has never been reached.
    Hopeless,
}

/// Permission to make one attempt. It goes back to the gate when the attempt ends.
#[derive(Debug, Default)]
pub(crate) struct Permit {
    /// Taken once the breaker has had a verdict.
    pub(super) admission: Option<Admission>,
    pub(super) position: u64,
    /// Set if the gate is to learn how long the attempt takes, until it has answered.
    pub(crate) watch: Option<Watch>,
    /// The tokens that it was expected to use, and those that it has used.
    pub(super) cost: u64,
    pub(crate) used: Option<Usage>,
    pub(super) tokens_so_far: u64,
}

impl Permit {
    /// When the attempt could first be overdue.
    pub(crate) fn first_look(&self) -> Option<Instant> {
        self.watch.map(|watch| watch.first_look)
    }

    /// A waiter with this attempt's place in line, for a caller that came in without one.
    pub(crate) fn waiter(&self) -> Waiter {
        Waiter { position: QueuePosition::numbered(self.position), ..Waiter::default() }
    }
}
