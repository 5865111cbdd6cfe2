//! The user's functions that a call consults.

use std::time::Duration;

use futures_util::future::BoxFuture;

use super::error::Error;
use crate::failure::Failure;
use crate::recovery::{Report, Retry};
use crate::usage::Usage;

/// What an [`on_failure`](super::Call::on_failure) handler decides.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision<T> {
    /// Start again, with every limit renewed. For a write whose outcome is unknown, this is your
    /// word that it did not happen.
    Retry,
    /// For a write whose outcome is unknown: wait at most this long for a person to resolve it, from
    /// any process, or for its late result. The call then gets the result, or runs again. Otherwise,
    /// and for any other failure, return the error.
    AwaitResolution(Duration),
    /// Return the error.
    GiveUp,
    /// Return this value instead. The report still says that the call failed.
    Use(T),
}

pub(super) type Hook<F> = Option<Box<F>>;
type Rule<'a, E> = dyn FnMut(&E) -> Option<Failure> + Send + 'a;
type When<'a, E> = dyn FnMut(&E) -> bool + Send + 'a;
type Repair<'a, R, E> = dyn FnMut(&mut R, &E) -> bool + Send + 'a;
type Meter<'a, T> = dyn FnMut(&T) -> Option<Usage> + Send + 'a;
type Listener<'a, Event> = dyn FnMut(&Event) + Send + 'a;
type OnFailure<'a, T, E> = dyn FnMut(&Error<E>) -> BoxFuture<'a, Decision<T>> + Send + 'a;

/// Boxed as a whole, so that a call with no hooks is small and allocates nothing.
pub(super) struct Hooks<'a, T, E, R> {
    pub(super) rules: Vec<Box<Rule<'a, E>>>,
    pub(super) when: Hook<When<'a, E>>,
    pub(super) repair: Hook<Repair<'a, R, E>>,
    pub(super) usage: Hook<Meter<'a, T>>,
    pub(super) on_retry: Hook<Listener<'a, Retry>>,
    pub(super) on_report: Hook<Listener<'a, Report>>,
    pub(super) on_failure: Hook<OnFailure<'a, T, E>>,
}

impl<T, E, R> Default for Hooks<'_, T, E, R> {
    fn default() -> Self {
        Self {
            rules: Vec::new(),
            when: None,
            repair: None,
            usage: None,
            on_retry: None,
            on_report: None,
            on_failure: None,
        }
    }
}

impl<T, E, R> Hooks<'_, T, E, R> {
    pub(super) fn overrule(&mut self, usual: Failure, error: &E) -> Failure {
        let failure = match self.rules.iter_mut().find_map(|rule| rule(error)) {
            Some(ruling) => usual.overruled_by(ruling),
            None => usual,
        };
        match &mut self.when {
            Some(when) => failure.retried_if(when(error)),
            None => failure,
        }
    }
}

pub(super) async fn decided<T>(decision: Option<BoxFuture<'_, Decision<T>>>) -> Decision<T> {
    match decision {
        Some(decision) => decision.await,
        None => Decision::GiveUp,
    }
}
