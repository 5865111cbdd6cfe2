//! One call, and the hooks that it may be given.

use std::fmt;
use std::future::{Future, ready};
use std::time::Instant;

use futures_util::future::BoxFuture;

use super::as_error::AsError;
use super::error::Error;
use super::hooks::{Decision, Hooks};
use super::operation::Executor;
use crate::dialect::Rules;
use crate::driver::Ended;
use crate::failure::{Failure, causes};
use crate::recovery::{Recovery, Report, Retry};
use crate::usage::Usage;

/// A call being set up: add hooks, then run it.
///
/// `T` and `E` are the operation's value and error, and `R` the request that [`repair`](Self::repair)
/// may change.
#[must_use = "a call does nothing until it is run"]
pub struct Call<'a, T, E, R = ()> {
    pub(super) executor: &'a Executor,
    pub(super) classifier: fn(&E) -> Failure,
    /// Applies the executor's rules to an error that can be read.
    teach: Option<fn(&Rules, Failure, &E) -> Failure>,
    pub(super) hooks: Option<Box<Hooks<'a, T, E, R>>>,
}

impl Executor {
    /// Sets up a call whose errors are classified by [`Failure::from_error`].
    pub fn call<T, E: AsError<Shape>, R, Shape>(&self) -> Call<'_, T, E, R> {
        let call = self.call_with(|error: &E| Failure::from_error(error.as_error()));
        Call { teach: Some(|rules, failure, error| taught(rules, failure, error.as_error())), ..call }
    }

    /// Sets up a call with a classifier of your own, for errors of any type.
    pub fn call_with<T, E, R>(&self, classifier: fn(&E) -> Failure) -> Call<'_, T, E, R> {
        Call { executor: self, classifier, teach: None, hooks: None }
    }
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
}

/// What a running call asks of its hooks.
impl<'a, T, E, R> Call<'a, T, E, R> {
    pub(super) fn begin(&self, now: Instant) -> Recovery {
        let recovery = Recovery::new(self.executor.plan.clone(), now);
        if self.hooks.as_ref().is_some_and(|hooks| hooks.repair.is_some()) { recovery.with_repair() } else { recovery }
    }

    pub(super) fn read(&mut self, result: Result<T, E>) -> Ended<Result<T, E>> {
        match &result {
            Ok(value) => {
                let usage = self.hooks.as_mut().and_then(|hooks| hooks.usage.as_mut()?(value));
                Ended::success(result).with_usage(usage)
            }
            Err(cause) => Ended::failure(self.classify(cause), Some(result)),
        }
    }

    pub(super) fn classify(&mut self, cause: &E) -> Failure {
        let mut failure = (self.classifier)(cause);
        if let Some((rules, teach)) = self.executor.rules.as_ref().zip(self.teach) {
            failure = teach(rules, failure, cause);
        }
        if let Some(hooks) = &mut self.hooks {
            failure = hooks.overrule(failure, cause);
        }
        // The operation returned an error, so there is no answer to hand over, whatever it says.
        if failure.is_remark() {
            failure.circumstance = None;
        }
        failure
    }

    pub(super) fn announce(&mut self, retry: &Retry) {
        if let Some(on_retry) = self.hooks.as_mut().and_then(|hooks| hooks.on_retry.as_mut()) {
            on_retry(retry);
        }
    }

    pub(super) fn mend(&mut self, request: &mut R, last: Option<&Result<T, E>>) -> bool {
        let repair = self.hooks.as_mut().and_then(|hooks| hooks.repair.as_mut());
        repair.zip(last.and_then(|last| last.as_ref().err())).is_some_and(|(repair, cause)| repair(request, cause))
    }

    pub(super) fn decide(&mut self, error: &Error<E>) -> Option<BoxFuture<'a, Decision<T>>> {
        Some(self.hooks.as_mut()?.on_failure.as_mut()?(error))
    }

    pub(super) fn conclude(&mut self, decision: Decision<T>, error: Error<E>) -> Result<T, Error<E>> {
        self.deliver(error.report());
        if let Decision::Use(value) = decision { Ok(value) } else { Err(error) }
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

fn taught(rules: &Rules, failure: Failure, error: &(dyn std::error::Error + 'static)) -> Failure {
    #[cfg(feature = "reqwest")]
    if let Some(response) = causes(error).find_map(|cause| cause.downcast_ref::<crate::status_error::StatusError>()) {
        return rules.apply(failure, &response.headers, &response.body);
    }
    let text: Vec<_> = causes(error).map(ToString::to_string).collect();
    rules.apply(failure, &http::HeaderMap::new(), text.join(": ").as_bytes())
}

impl<T, E, R> fmt::Debug for Call<'_, T, E, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call").field("executor", self.executor).finish_non_exhaustive()
    }
}
