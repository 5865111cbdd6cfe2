//! All that the driver needs from a runtime, so that one driver serves async and blocking code.

use std::cell::Cell;
use std::future::{Future, poll_fn};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Instant;

use crate::recovery::{Recovery, Step};

/// What is stepped: a [`Recovery`], or a [`Clerk`](super::Clerk) around one.
pub(super) trait Machine {
    fn poll(&mut self, now: Instant, waker: &Waker) -> Step;
}

impl Machine for Recovery {
    #[inline]
    fn poll(&mut self, now: Instant, waker: &Waker) -> Step {
        self.poll(now, waker)
    }
}

pub(super) trait Clock {
    /// Whether the call has its thread to itself.
    const BLOCKS: bool = false;

    fn now(&self) -> Instant;

    fn sleep_until(&self, at: Instant) -> impl Future<Output = ()>;

    /// The next step that is not a wait.
    async fn next_step(&self, machine: &mut impl Machine) -> Step {
        let mut sleep = pin!(None);
        let mut set_for = None;
        let step = poll_fn(|context| {
            loop {
                let until = match machine.poll(self.now(), context.waker()) {
                    Step::Wait { until } => until,
                    step => return Poll::Ready(step),
                };
                if until != set_for {
                    set_for = until;
                    sleep.set(until.map(|until| self.sleep_until(until)));
                }
                match sleep.as_mut().as_pin_mut().map(|sleep| sleep.poll(context)) {
                    Some(Poll::Ready(())) => set_for = None,
                    _ => return Poll::Pending,
                }
            }
        })
        .await;
        if matches!(step, Step::Retrying(_)) {
            // Attempts that fail at once with no backoff would otherwise never let a cancellation in.
            tokio::task::coop::consume_budget().await;
        }
        step
    }
}

pub(super) struct Tokio;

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
        Tokio.next_step(self).await
    }
}

/// Runs the driver on the calling thread, parking it for waits.
#[derive(Default)]
pub(super) struct Parking {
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
            self.alarm.set(crate::time::earlier(self.alarm.get(), Some(at)));
            Poll::Pending
        })
    }
}

impl Parking {
    pub(super) fn block_on<F: Future>(&self, future: F) -> F::Output {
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
