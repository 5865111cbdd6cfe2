//! Lets an attempt finish after its caller has stopped waiting.

use std::fmt::Display;
use std::future::{Future, poll_fn};
use std::pin::Pin;

use serde::Serialize;
use tokio::runtime::Handle;

use super::drive::receipt;
use crate::executor::Late;
use crate::failure::Failure;

/// The attempt itself, except that dropping it unfinished moves it to a task of its own.
pub(super) async fn outlive<T, E, F>(attempt: F, late: Option<Late>, classifier: Option<fn(&E) -> Failure>) -> F::Output
where
    F: Future<Output = Result<T, E>> + Send + 'static,
    T: Serialize + 'static,
    E: Display + 'static,
{
    let runtime = Handle::current();
    let detach = move |attempt: Pin<Box<F>>| {
        let Some(late) = late else { return };
        runtime.spawn(async move {
            match (tokio::time::timeout(late.grace(), attempt).await, classifier) {
                (Ok(Ok(value)), _) => late.handle_success(receipt(&value)),
                (Ok(Err(error)), Some(classify)) => late.handle_failure(&classify(&error), error.to_string()),
                _ => {}
            }
        });
    };
    let mut guard = Guard { attempt: Some(Box::pin(attempt)), detach: Some(detach) };
    poll_fn(|context| {
        // Out of the guard while it is polled, so that one that panics is not polled again.
        let mut attempt = guard.attempt.take().expect("a finished attempt is not polled");
        let poll = attempt.as_mut().poll(context);
        guard.attempt = poll.is_pending().then_some(attempt);
        poll
    })
    .await
}

struct Guard<A, D: FnOnce(A)> {
    attempt: Option<A>,
    detach: Option<D>,
}

impl<A, D: FnOnce(A)> Drop for Guard<A, D> {
    fn drop(&mut self) {
        if let Some((attempt, detach)) = self.attempt.take().zip(self.detach.take()) {
            detach(attempt);
        }
    }
}
