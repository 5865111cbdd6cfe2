//! The driver: does what the state machine says, and decides nothing.

use std::future::{Future, poll_fn};
use std::pin::pin;
use std::task::Poll;
use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::clock::Clock;
use super::{Call, Decision, Error};
use crate::recovery::{Attempt, Opening, Recovery, Report, Retry, Step};
use crate::time::after;
use crate::usage::Usage;

impl<'a, T, E, R> Call<'a, T, E, R> {
    pub(super) async fn drive<F>(
        self,
        clock: &impl Clock,
        request: R,
        mut operation: impl FnMut(Attempt, &R) -> F,
    ) -> Result<T, Error<E>>
    where
        F: Future<Output = Result<T, E>>,
    {
        let now = clock.now();
        let mut first = None;
        let is_watched = self.hooks.is_some() || self.executor.on_report.is_some();
        let mut opening = Opening::new(&self.executor.plan, now);
        if !is_watched && opening.enter() {
            let attempt = opening.attempt();
            let (timeout, future) = (attempt.timeout(), operation(attempt, &request));
            let mut future = pin!(future);
            match until(clock, || timeout.map(|timeout| after(now, timeout)), &mut future).await {
                Some(Ok(value)) => {
                    opening.succeed();
                    return Ok(value);
                }
                ended => first = Some((opening, ended.and_then(Result::err))),
            }
        }
        // Boxed, so that a call that needs none of this has a small future to move about.
        Box::pin(self.recover(clock, now, first, request, operation)).await
    }

    /// `first` is an attempt that has already failed, with its error unless it timed out.
    async fn recover<F>(
        mut self,
        clock: &impl Clock,
        started: Instant,
        first: Option<(Opening<'_>, Option<E>)>,
        mut request: R,
        mut operation: impl FnMut(Attempt, &R) -> F,
    ) -> Result<T, Error<E>>
    where
        F: Future<Output = Result<T, E>>,
    {
        let mut recovery = self.begin(started);
        let mut causes: Vec<Option<E>> = Vec::new();
        let mut target = 0;
        if let Some((opening, cause)) = first {
            opening.hand_over(&mut recovery);
            self.fail(&mut recovery, clock.now(), &mut causes, target, cause);
        }
        loop {
            match clock.next_step(&mut recovery).await {
                Step::Attempt(attempt) => {
                    target = attempt.target_index();
                    match within(clock, attempt.expires(), operation(attempt, &request)).await {
                        Some(Ok(value)) => return Ok(self.succeed(&mut recovery, clock.now(), value)),
                        ended => {
                            self.fail(&mut recovery, clock.now(), &mut causes, target, ended.and_then(Result::err))
                        }
                    }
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
        }
    }

    fn fail(
        &mut self,
        recovery: &mut Recovery,
        now: Instant,
        causes: &mut Vec<Option<E>>,
        target: usize,
        cause: Option<E>,
    ) {
        match &cause {
            Some(cause) => recovery.handle_failure(now, self.classify(cause)),
            None => recovery.handle_timeout(now),
        }
        causes.resize_with(recovery.plan().targets().len(), || None);
        causes[target] = cause;
    }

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

    fn succeed(&mut self, recovery: &mut Recovery, now: Instant, value: T) -> T {
        if let Some(usage) = self.meter(&value) {
            recovery.handle_usage(usage);
        }
        recovery.handle_success(now);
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

/// `None` if `future` is still pending when it `expires`.
pub(super) async fn within<F: Future>(clock: &impl Clock, expires: Option<Instant>, future: F) -> Option<F::Output> {
    until(clock, || expires, &mut pin!(future)).await
}

/// As [`within`]. A future that is ready at once needs no timer, nor even the time of one.
#[inline]
async fn until<F: Future + Unpin>(
    clock: &impl Clock,
    expires: impl Fn() -> Option<Instant>,
    future: &mut F,
) -> Option<F::Output> {
    let mut sleep = pin!(None);
    poll_fn(|context| {
        if let Poll::Ready(output) = future.poll_unpin(context) {
            return Poll::Ready(Some(output));
        }
        if sleep.is_none() {
            sleep.set(expires().map(|expires| clock.sleep_until(expires)));
        }
        sleep.as_mut().as_pin_mut().map_or(Poll::Pending, |sleep| sleep.poll(context).map(|()| None))
    })
    .await
}
