//! A call of a write, through the ledger.

mod drive;
mod straggler;

use std::fmt;
use std::future::{Future, ready};

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::clock::{Parking, Tokio};
use super::{Call, Error};
use crate::ledger::Write;
use crate::recovery::Attempt;

/// What a [`verify`](WriteCall::verify) check found out from the receiver.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict<T> {
    /// The write took effect, with this result.
    Happened(T),
    /// It did not, so it may be sent again. This is not believed while an attempt is still running.
    NotHappened,
    /// The outcome stays unknown.
    CannotTell,
}

type Verify<'a, T> = dyn FnMut(String) -> BoxFuture<'a, Verdict<T>> + Send + 'a;

/// A write being set up, from [`Executor::write`](super::Executor::write) or [`Call::write`].
///
/// Its value is stored as JSON, for repeats.
///
/// ```
/// use undaunted::{Executor, Failure, Policy, ledger::Write, store::Store};
///
/// let charge = Executor::new("charge", Policy::tool()).store(Store::memory());
/// let mut charges = 0;
/// for _ in 0..2 {
///     let write = Write::new("charge", &serde_json::json!({"cents": 1999})).with_key("order-42");
///     let receipt = charge.write(write).run_blocking(|attempt| {
///         charges += 1;
///         Ok::<_, Failure>(format!("paid {}", attempt.key().unwrap()))
///     })?;
///     assert_eq!(receipt, "paid order-42");
/// }
/// assert_eq!(charges, 1);
/// # Ok::<(), undaunted::Error<Failure>>(())
/// ```
#[must_use = "a call does nothing until it is run"]
pub struct WriteCall<'a, T, E> {
    call: Call<'a, T, E>,
    write: Write,
    verify: Option<Box<Verify<'a, T>>>,
}

impl<'a, T, E> Call<'a, T, E> {
    /// Makes this call a write, recorded in the executor's [store](super::Executor::store).
    pub fn write(self, write: Write) -> WriteCall<'a, T, E> {
        WriteCall { call: self, write, verify: None }
    }
}

impl<'a, T, E> WriteCall<'a, T, E>
where
    T: Serialize + DeserializeOwned,
    E: fmt::Display,
{
    /// Asks the receiver whether the write with this key happened, whenever that is unknown. A check
    /// that outlives the policy's `timeout` cannot tell.
    pub fn verify<F>(self, mut verify: impl FnMut(String) -> F + Send + 'a) -> Self
    where
        F: Future<Output = Verdict<T>> + Send + 'a,
    {
        Self { verify: Some(Box::new(move |key| Box::pin(verify(key)))), ..self }
    }

    /// As [`verify`](Self::verify), for [`run_blocking`](Self::run_blocking).
    pub fn verify_blocking(self, mut verify: impl FnMut(String) -> Verdict<T> + Send + 'a) -> Self
    where
        T: Send + 'a,
    {
        self.verify(move |key| ready(verify(key)))
    }

    /// Runs the write at most once. It needs a Tokio runtime with timers.
    ///
    /// When an attempt times out, or this future is dropped, the attempt goes on as a task of its
    /// own for the write's [grace](Write::with_grace), and its result is stored for a repeat.
    pub fn run<F>(self, mut operation: impl FnMut(Attempt) -> F) -> impl Future<Output = Result<T, Error<E>>>
    where
        F: Future<Output = Result<T, E>> + Send + 'static,
        T: 'static,
        E: 'static,
    {
        // The call's own rules may borrow, so a late error that they might have read settles nothing.
        let has_rules = self.call.hooks.as_ref().is_some_and(|hooks| !hooks.rules.is_empty() || hooks.when.is_some());
        let classifier = (!has_rules).then_some(self.call.classifier);
        self.drive(&Tokio, move |attempt, late| straggler::outlive(operation(attempt), late, classifier))
    }

    /// Runs the write at most once, on this thread. A blocking function cannot be left behind, so
    /// pass [`Attempt::timeout`] on to whatever it waits for.
    pub fn run_blocking(self, mut operation: impl FnMut(Attempt) -> Result<T, E>) -> Result<T, Error<E>> {
        let clock = Parking::default();
        clock.block_on(self.drive(&clock, |attempt, _| ready(operation(attempt))))
    }
}

impl<T, E> fmt::Debug for WriteCall<'_, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriteCall").field("call", &self.call).finish_non_exhaustive()
    }
}
