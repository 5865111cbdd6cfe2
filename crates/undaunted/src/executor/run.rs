//! Runs a safe call.

use std::future::{Future, ready};
use std::pin::pin;
use std::time::Instant;

use super::as_error::AsError;
use super::call::Call;
use super::error::Error;
use super::hooks::decided;
use super::operation::Executor;
use super::transport::{Operation, error_of, resume};
use crate::driver::clock::{Clock, Parking, Tokio};
use crate::driver::{Driver, Signals};
use crate::policy::Policy;
use crate::recovery::{Attempt, FastPath, Outcome, Signal};
use crate::time::after;

/// How an attempt on the fast path ended, if not well.
enum FirstEnd<E> {
    Failed(E),
    TimedOut { has_write_inside: bool },
}

/// Runs a safe operation under the [tool preset](Policy::tool), sharing nothing with other calls.
pub async fn retry<T, E: AsError<Shape>, F, Shape>(mut operation: impl FnMut() -> F) -> Result<T, Error<E>>
where
    F: Future<Output = Result<T, E>>,
{
    Executor::new("call", Policy::tool()).run(|_| operation()).await
}

impl Executor {
    /// [`Call::run`] with no hooks.
    pub fn run<T, E: AsError<Shape>, F, Shape>(
        &self,
        operation: impl FnMut(Attempt) -> F,
    ) -> impl Future<Output = Result<T, Error<E>>>
    where
        F: Future<Output = Result<T, E>>,
    {
        self.call().run(operation)
    }

    /// [`Call::run_blocking`] with no hooks.
    pub fn run_blocking<T, E: AsError<Shape>, Shape>(
        &self,
        operation: impl FnMut(Attempt) -> Result<T, E>,
    ) -> Result<T, Error<E>> {
        self.call().run_blocking(operation)
    }
}

impl<T, E> Call<'_, T, E> {
    /// Runs the operation until it succeeds or the policy gives up. An attempt that times out is
    /// dropped, and dropping this future cancels the call. It needs a Tokio runtime with timers.
    pub fn run<F>(self, mut operation: impl FnMut(Attempt) -> F) -> impl Future<Output = Result<T, Error<E>>>
    where
        F: Future<Output = Result<T, E>>,
    {
        self.run_with((), move |attempt, ()| operation(attempt))
    }

    /// Runs the operation on this thread, with no runtime. A blocking function cannot be stopped
    /// from outside, so pass [`Attempt::timeout`] on to whatever it waits for.
    pub fn run_blocking(self, mut operation: impl FnMut(Attempt) -> Result<T, E>) -> Result<T, Error<E>> {
        self.run_blocking_with((), |attempt, ()| operation(attempt))
    }
}

impl<'a, T, E, R> Call<'a, T, E, R> {
    /// As [`run`](Self::run), for an operation on a request that [`repair`](Self::repair) may change.
    pub fn run_with<F>(
        self,
        request: R,
        operation: impl FnMut(Attempt, &R) -> F,
    ) -> impl Future<Output = Result<T, Error<E>>>
    where
        F: Future<Output = Result<T, E>>,
    {
        self.drive(&Tokio, request, operation)
    }

    /// As [`run_blocking`](Self::run_blocking), on a request that [`repair`](Self::repair) may change.
    pub fn run_blocking_with(
        self,
        request: R,
        mut operation: impl FnMut(Attempt, &R) -> Result<T, E>,
    ) -> Result<T, Error<E>> {
        let clock = Parking::default();
        clock.block_on(self.drive(&clock, request, |attempt, request| ready(operation(attempt, request))))
    }
}

impl<T, E, R> Call<'_, T, E, R> {
    async fn drive<F>(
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
        let mut fast_path = FastPath::new(&self.executor.plan, now);
        if !is_watched && fast_path.enter() {
            let attempt = fast_path.attempt();
            let (timeout, future) = (attempt.timeout(), operation(attempt, &request));
            let mut future = pin!(Some(future));
            let running = future.as_mut().as_pin_mut().expect("it has just been set");
            let ended = match clock.within(|| timeout.map(|timeout| after(now, timeout)), running).await {
                Some(Ok(value)) => {
                    fast_path.succeed();
                    return Ok(value);
                }
                Some(Err(cause)) => FirstEnd::Failed(cause),
                None => FirstEnd::TimedOut { has_write_inside: Signals::leaves_a_write(|| future.set(None)) },
            };
            first = Some((fast_path, ended));
        }
        // Boxed, so that a call that needs none of this has a small future to move about.
        Box::pin(self.recover(clock, now, first, request, operation)).await
    }

    async fn recover<F>(
        mut self,
        clock: &impl Clock,
        started: Instant,
        first: Option<(FastPath<'_>, FirstEnd<E>)>,
        request: R,
        operation: impl FnMut(Attempt, &R) -> F,
    ) -> Result<T, Error<E>>
    where
        F: Future<Output = Result<T, E>>,
    {
        let mut recovery = self.begin(started);
        let cause = first.and_then(|(fast_path, ended)| {
            fast_path.hand_over(&mut recovery);
            match ended {
                FirstEnd::Failed(cause) => {
                    recovery.handle_failure(clock.now(), self.classify(&cause));
                    Some(cause)
                }
                FirstEnd::TimedOut { has_write_inside } => {
                    recovery.handle_signal(started, 1, Signal::WriteInside(has_write_inside));
                    recovery.handle_timeout(clock.now());
                    None
                }
            }
        });
        let mut driver = Driver::new(recovery, Operation { call: self, request, operation });
        let (outputs, call) = driver.outputs_mut();
        outputs.keep(call.recovery(), 1, 0, cause.map(Err));
        loop {
            if driver.run_on(clock).await == Outcome::Success
                && let Some(Ok(value)) = driver.take_output()
            {
                let report = driver.report();
                driver.transport_mut().call.deliver(&report);
                return Ok(value);
            }
            let error = error_of(&mut driver);
            let decision = decided(driver.transport_mut().call.decide(&error)).await;
            if let Err(error) = resume(&mut driver, clock, &decision, error) {
                return driver.transport_mut().call.conclude(decision, error);
            }
        }
    }
}
