//! One call, and the hooks that it may be given.

use std::fmt;
use std::future::{Future, ready};

use super::clock::{Parking, Tokio};
use super::hooks::Hooks;
use super::{Decision, Error, Executor};
use crate::failure::Failure;
use crate::recovery::{Attempt, Report, Retry};
use crate::usage::Usage;

/// A call being set up: add hooks, then run it.
///
/// `T` and `E` are the operation's value and error, and `R` the request that [`repair`](Self::repair)
/// may change.
#[must_use = "a call does nothing until it is run"]
pub struct Call<'a, T, E, R = ()> {
    pub(super) executor: &'a Executor,
    pub(super) classifier: fn(&E) -> Failure,
    pub(super) hooks: Option<Box<Hooks<'a, T, E, R>>>,
}

impl<'a, T, E, R> Call<'a, T, E, R> {
    fn hook(mut self, set: impl FnOnce(&mut Hooks<'a, T, E, R>)) -> Self {
        set(self.hooks.get_or_insert_default());
        self
    }

    /// Adds a rule that outranks the classifier. The first to give a failure decides.
    pub fn rule(self, rule: impl FnMut(&E) -> Option<Failure> + Send + 'a) -> Self {
        self.hook(|hooks| hooks.rules.push(Box::new(rule)))
    }

    /// Retries exactly the errors for which this is true, and attempts that time out. It never
    /// makes a write of unknown delivery run again.
    pub fn when(self, retry: impl FnMut(&E) -> bool + Send + 'a) -> Self {
        self.hook(|hooks| hooks.when = Some(Box::new(retry)))
    }

    /// After an invalid or overlong request, may change it and return true for another attempt.
    /// The request is the one given to [`run_with`](Self::run_with).
    pub fn repair(self, repair: impl FnMut(&mut R, &E) -> bool + Send + 'a) -> Self {
        self.hook(|hooks| hooks.repair = Some(Box::new(repair)))
    }

    /// Reads the tokens used from the value, for the report.
    pub fn usage(self, usage: impl FnMut(&T) -> Option<Usage> + Send + 'a) -> Self {
        self.hook(|hooks| hooks.usage = Some(Box::new(usage)))
    }

    /// Hears of each failure that is not the end, before the wait that follows it.
    pub fn on_retry(self, on_retry: impl FnMut(&Retry) + Send + 'a) -> Self {
        self.hook(|hooks| hooks.on_retry = Some(Box::new(on_retry)))
    }

    /// Gets the report, whether the call succeeds or fails.
    pub fn on_report(self, on_report: impl FnMut(&Report) + Send + 'a) -> Self {
        self.hook(|hooks| hooks.on_report = Some(Box::new(on_report)))
    }

    /// Decides what happens when everything has failed.
    pub fn on_failure(self, mut decide: impl FnMut(&Error<E>) -> Decision<T> + Send + 'a) -> Self
    where
        T: Send + 'a,
    {
        self.on_failure_async(move |error| ready(decide(error)))
    }

    /// As [`on_failure`](Self::on_failure), for a handler that must wait, such as for a person.
    pub fn on_failure_async<F>(self, mut decide: impl FnMut(&Error<E>) -> F + Send + 'a) -> Self
    where
        F: Future<Output = Decision<T>> + Send + 'a,
    {
        self.hook(|hooks| hooks.on_failure = Some(Box::new(move |error| Box::pin(decide(error)))))
    }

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

impl<T, E, R> fmt::Debug for Call<'_, T, E, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("executor", self.executor).finish_non_exhaustive()
    }
}
