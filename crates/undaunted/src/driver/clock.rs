//! All that the driver needs from a runtime, so that one driver serves async and blocking code.

use std::cell::Cell;
use std::future::{Future, poll_fn};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker, ready};
use std::thread::{self, Thread};
use std::time::Instant;

use crate::recovery::{Recovery, Step};
use crate::time::earlier;

pub(crate) trait Clock {
    /// Whether the call has its thread to itself.
    const BLOCKS: bool = false;

    fn now(&self) -> Instant;

    fn sleep_until(&self, at: Instant) -> impl Future<Output = ()>;

    /// Moves on to the end of a wait, if this clock can. Returns whether it has moved.
    fn skip_to(&self, _at: Instant) -> bool {
        false
    }

    /// The next step that is not a wait.
    async fn next_step(&self, mut poll: impl FnMut(&mut Context<'_>) -> Step) -> Step {
        let (mut sleep, mut set_for) = (pin!(None), None);
        let step = poll_fn(|context| {
            loop {
                let until = match poll(context) {
                    Step::Wait { until } => until,
                    step => return Poll::Ready(step),
                };
                // Each piece of a stream moves its timeout later. Waking too early costs less than resetting the timer
                // each time.
                if earlier(until, set_for) != set_for {
                    set_for = until;
                    sleep.set(until.map(|until| self.sleep_until(until)));
                }
                ready!(sleep.as_mut().as_pin_mut().map_or(Poll::Pending, |sleep| sleep.poll(context)));
                set_for = None;
                sleep.set(None);
            }
        })
        .await;
        if matches!(step, Step::Retrying(_)) {
            // Attempts that fail at once with no backoff would otherwise never let a cancellation in.
            tokio::task::coop::consume_budget().await;
        }
        step
    }

    /// `None` if `future` is still pending when it `expires`. If it is ready at once, no timer is set and `expires` is
    /// not called.
    #[inline]
    async fn within<F: Future>(
        &self,
        expires: impl Fn() -> Option<Instant>,
        mut future: Pin<&mut F>,
    ) -> Option<F::Output> {
        let mut sleep = pin!(None);
        poll_fn(|context| {
            if let Poll::Ready(output) = future.as_mut().poll(context) {
                return Poll::Ready(Some(output));
            }
            if sleep.is_none() {
                sleep.set(expires().map(|expires| self.sleep_until(expires)));
            }
            sleep.as_mut().as_pin_mut().map_or(Poll::Pending, |sleep| sleep.poll(context).map(|()| None))
        })
        .await
    }
}

pub(crate) struct Tokio;

impl Clock for Tokio {
    #[inline]
    fn now(&self) -> Instant {
        tokio::time::Instant::now().into_std()
    }

    fn sleep_until(&self, at: Instant) -> impl Future<Output = ()> {
        tokio::time::sleep_until(at.into())
    }
}

impl Recovery {
    /// [`poll`](Self::poll) on Tokio's clock, with the waiting done: never [`Step::Wait`].
    ///
    /// The future may be dropped and this called again, as in a `select!` loop.
    pub async fn next_step(&mut self) -> Step {
        Tokio.next_step(|context| self.poll(Tokio.now(), context.waker())).await
    }
}

/// Runs the driver on the calling thread, parking it for waits.
#[derive(Default)]
pub(crate) struct Parking {
    alarm: Cell<Option<Instant>>,
}

impl Clock for Parking {
    const BLOCKS: bool = true;

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn sleep_until(&self, at: Instant) -> impl Future<Output = ()> {
        poll_fn(move |_| {
            if Instant::now() >= at {
                return Poll::Ready(());
            }
            self.alarm.set(earlier(self.alarm.get(), Some(at)));
            Poll::Pending
        })
    }
}

impl Parking {
    pub(crate) fn block_on<F: Future>(&self, future: F) -> F::Output {
        struct Unpark(Thread);

        impl Wake for Unpark {
            fn wake(self: Arc<Self>) {
                self.0.unpark();
            }
        }

        thread_local!(static WAKER: Waker = Arc::new(Unpark(thread::current())).into());

        let mut future = pin!(future);
        loop {
            if let Poll::Ready(output) = WAKER.with(|waker| future.as_mut().poll(&mut Context::from_waker(waker))) {
                return output;
            }
            match self.alarm.take() {
                Some(alarm) => thread::park_timeout(alarm.saturating_duration_since(Instant::now())),
                None => thread::park(),
            }
        }
    }
}
