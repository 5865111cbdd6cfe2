//! Lets a write finish after its caller has stopped waiting, for the sake of a repeat.

use std::future::{Future, poll_fn};
use std::task::Poll;

use futures_util::FutureExt;

use super::clock::{Clock, Tokio};
use super::ended::Ended;
use super::late::Late;
use super::signals::Signals;

/// An attempt of a write that has timed out or lost its caller.
#[derive(Debug)]
pub struct Straggler<F> {
    pub(super) exchange: F,
    pub(super) signals: Signals,
    pub(super) late: Late,
}

impl<F: Future + Unpin> Straggler<F> {
    /// Runs it for the write's grace, and records its end as `read` reads that. Returns whether it ended in time.
    pub async fn finish<T>(mut self, read: impl FnOnce(F::Output) -> Option<Ended<T>>) -> bool {
        let mut alarm = std::pin::pin!(tokio::time::sleep(self.late.grace()));
        let ended = poll_fn(|context| {
            if let Poll::Ready(ended) = self.exchange.poll_unpin(context) {
                return Poll::Ready(Some(ended));
            }
            loop {
                let now = Tokio.now();
                self.signals.take(Some(context.waker())).iter().for_each(|signal| self.late.handle_signal(now, signal));
                let expires = self.late.expires(now);
                if expires <= now {
                    return Poll::Ready(None);
                }
                alarm.as_mut().reset(expires.into());
                std::task::ready!(alarm.as_mut().poll(context));
            }
        });
        let Some(ended) = ended.await else { return false };
        if let Some(ended) = read(ended) {
            self.late.handle_end(ended);
        }
        true
    }
}
