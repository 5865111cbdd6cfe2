//! The driver: does what the state machine says, and decides nothing.

use std::future::{Future, poll_fn};
use std::pin::pin;
use std::task::Poll;
use std::time::Instant;

use futures_util::future::BoxFuture;

use super::clock::Clock;
use super::{Call, Decision, Error};
use crate::recovery::{Attempt, Recovery, Report, Retry, Step};
use crate::usage::Usage;

impl<'a, T, E, R> Call<'a, T, E, R> {
    pub(super) async fn drive<F>(
        mut self,
        clock: &impl Clock,
        mut request: R,
        mut operation: impl FnMut(Attempt, &R) -> F,
    ) -> Result<T, Error<E>>
    where
        F: Future<Output = Result<T, E>>,
    {
        let mut now = clock.now();
        let mut recovery = self.begin(now);
        let mut causes: Vec<Option<E>> = Vec::new();
        let mut target = 0;
        loop {
            match clock.next_step(&mut recovery, now).await {
                Step::Attempt(attempt) => {
                    target = attempt.target_index();
                    let expires = attempt.expires();
                    let cause = match within(clock, expires, operation(attempt, &request)).await {
                        Some(Ok(value)) => return Ok(self.succeed(&mut recovery, clock, now, value)),
                        Some(Err(cause)) => Some(cause),
                        None => None,
                    };
                    match &cause {
                        Some(cause) => recovery.handle_failure(clock.now(), self.classify(cause)),
                        None => recovery.handle_timeout(clock.now()),
                    }
                    causes.resize_with(recovery.plan().targets().len(), || None);
                    causes[target] = cause;
                }
                Step::Retrying(retry) => self.announce(&retry),
                Step::Repair => recovery.handle_repair(self.mend(&mut request, causes[target].as_ref())),
                Step::Wait { .. } | Step::Verify => unreachable!("the clock waits, and only a clerk verifies"),
                Step::Finish(_) => {
                    let error = Error::new(recovery.report(), std::mem::take(&mut causes));
                    match decided(self.decide(&error)).await {
                        Decision::Retry => recovery.try_again(clock.now()),
                        decision => return self.conclude(decision, error),
                    }
                }
            }
            now = clock.now();
        }
    }

    #[inline]
    pub(super) fn begin(&self, now: Instant) -> Recovery {
        let recovery = Recovery::new(self.executor.plan.clone(), now);
        if self.hooks.as_ref().is_some_and(|hooks| hooks.repair.is_some()) { recovery.with_repair() } else { recovery }
    }

    pub(super) fn announce(&mut self, retry: &Retry) {
        if let Some(on_retry) = self.hooks.as_mut().and_then(|hooks| hooks.on_retry.as_mut()) {
            on_retry(retry);
        }
    }

    pub(super) fn mend(&mut self, request: &mut R, cause: Option<&E>) -> bool {
        let repair = self.hooks.as_mut().and_then(|hooks| hooks.repair.as_mut());
        repair.zip(cause).is_some_and(|(repair, cause)| repair(request, cause))
    }

    pub(super) fn meter(&mut self, value: &T) -> Option<Usage> {
        self.hooks.as_mut()?.usage.as_mut()?(value)
    }

    pub(super) fn decide(&mut self, error: &Error<E>) -> Option<BoxFuture<'a, Decision<T>>> {
        Some(self.hooks.as_mut()?.on_failure.as_mut()?(error))
    }

    pub(super) fn conclude(&mut self, decision: Decision<T>, error: Error<E>) -> Result<T, Error<E>> {
        self.deliver(error.report());
        if let Decision::Use(value) = decision { Ok(value) } else { Err(error) }
    }

    pub(super) fn classify(&mut self, cause: &E) -> crate::Failure {
        let mut failure = match &mut self.hooks {
            Some(hooks) => hooks.classify(cause, self.classifier),
            None => (self.classifier)(cause),
        };
        // The operation returned an error, so there is no answer to hand over, whatever it says.
        failure.circumstance.take_if(|circumstance| *circumstance == crate::failure::Circumstance::Answered);
        failure
    }

    fn succeed(&mut self, recovery: &mut Recovery, clock: &impl Clock, earlier: Instant, value: T) -> T {
        // Only the report uses the time of a success, and reading a clock is much of a call's cost.
        if self.hooks.is_none() && self.executor.on_report.is_none() {
            recovery.handle_success(earlier);
            return value;
        }
        if let Some(usage) = self.meter(&value) {
            recovery.handle_usage(usage);
        }
        recovery.handle_success(clock.now());
        self.deliver(&recovery.report());
        value
    }

    pub(super) fn deliver(&mut self, report: &Report) {
        if let Some(on_report) = &self.executor.on_report {
            on_report(report);
        }
        if let Some(on_report) = self.hooks.as_mut().and_then(|hooks| hooks.on_report.as_mut()) {
            on_report(report);
        }
    }
}

pub(super) async fn decided<T>(decision: Option<BoxFuture<'_, Decision<T>>>) -> Decision<T> {
    match decision {
        Some(decision) => decision.await,
        None => Decision::GiveUp,
    }
}

/// `None` if `future` is still pending when it `expires`. One that is ready at once needs no timer.
pub(super) async fn within<F: Future>(clock: &impl Clock, expires: Option<Instant>, future: F) -> Option<F::Output> {
    let mut future = pin!(future);
    let mut sleep = pin!(None);
    poll_fn(|context| {
        if let Poll::Ready(output) = future.as_mut().poll(context) {
            return Poll::Ready(Some(output));
        }
        if sleep.is_none() {
            sleep.set(expires.map(|expires| clock.sleep_until(expires)));
        }
        sleep.as_mut().as_pin_mut().map_or(Poll::Pending, |sleep| sleep.poll(context).map(|()| None))
    })
    .await
}
