//! What a front supplies: a way to make one attempt, and to read how it ended.

use std::future::{Future, ready};
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;

use super::ended::Ended;
use super::signals::Signals;
use super::straggler::Straggler;
use crate::failure::Failure;
use crate::ledger::Resolution;
use crate::recovery::{Attempt, Recovery, Retry};

/// Moves one call's bytes. It has no timer and decides nothing.
pub trait Transport {
    /// What an attempt brings back: an answer, or the target's own error.
    type Output;

    /// One attempt. Two may run at once, and dropping one cancels it.
    ///
    /// Signals are handled after each poll, so once one attempt has signalled content, the other never runs again.
    type Exchange: Future + Unpin;

    /// Starts an attempt.
    fn send(&mut self, attempt: Attempt, signals: Signals) -> Self::Exchange;

    /// Reads what an exchange ended with.
    fn read(&mut self, ended: <Self::Exchange as Future>::Output) -> Ended<Self::Output>;

    /// Tries to mend the request for the target that refused it, and says whether it changed.
    fn repair<'a>(&'a mut self, target: usize, failure: &Failure, error: Option<&Self::Output>) -> BoxFuture<'a, bool> {
        let _ = (target, failure, error);
        Box::pin(ready(false))
    }

    /// Begins to find out whether the write with this key happened.
    fn start_verifying(&mut self, key: &str) {
        let _ = key;
    }

    /// What that check found; `None` is "cannot tell".
    fn poll_verdict(&mut self, context: &mut Context<'_>) -> Poll<Option<Resolution>> {
        let _ = context;
        Poll::Ready(None)
    }

    /// Hears of each failure that is not the end, before the wait that follows it.
    fn on_retry(&mut self, retry: &Retry) {
        let _ = retry;
    }

    /// Hears that the call is waiting with no attempt running, each time that it looks again.
    fn on_wait(&mut self, recovery: &Recovery) {
        let _ = recovery;
    }

    /// Takes a write that has timed out or lost its caller, to [finish](Straggler::finish) it somewhere.
    /// Dropping it leaves the outcome unknown.
    fn outlive(&mut self, straggler: Straggler<Self::Exchange>) {
        drop(straggler);
    }
}
