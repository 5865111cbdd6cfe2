//! A write being set up, and run.

use std::fmt;
use std::future::{Future, ready};
use std::pin::Pin;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;
use tokio::task::futures::TaskLocalFuture;

use super::transport::{Verdict, Verify, WriteOperation, read_late, value_of};
use crate::driver::clock::{Clock, Parking, Tokio};
use crate::driver::{Driver, Straggler, WriteRecovery};
use crate::executor::as_error::AsError;
use crate::executor::call::Call;
use crate::executor::error::Error;
use crate::executor::hooks::{Decision, decided};
use crate::executor::operation::Executor;
use crate::executor::transport::{error_of, resume};
use crate::ledger::Write;
use crate::recovery::{Attempt, Outcome};

tokio::task_local! {
    /// The id of the write whose attempt is running, for any write that it makes in turn.
    static RUNNING_WRITE: WriteId;
}

type WriteId = Option<Arc<str>>;

/// A write being set up, from [`Executor::write`] or [`Call::write`].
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

impl Executor {
    /// [`Call::write`] with no hooks.
    pub fn write<T, E: AsError<Shape>, Shape>(&self, write: Write) -> WriteCall<'_, T, E> {
        self.call().write(write)
    }
}

impl<'a, T, E> Call<'a, T, E> {
    /// Makes this call a write, recorded in the executor's [store](Executor::store).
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
        async move {
            // Taken now, since a call may be dropped outside its runtime.
            let runtime = Handle::current();
            let operation = move |attempt: Attempt| {
                let id: WriteId = attempt.write_id().map(Into::into);
                RUNNING_WRITE.scope(id.clone(), RUNNING_WRITE.sync_scope(id, || operation(attempt)))
            };
            let outlive = move |straggler: Straggler<Pin<Box<TaskLocalFuture<WriteId, F>>>>| {
                runtime.spawn(straggler.finish(move |result| read_late(&result, classifier)));
            };
            self.drive(&Tokio, operation, outlive).await
        }
    }

    /// Runs the write at most once, on this thread. A blocking function cannot be left behind, so
    /// pass [`Attempt::timeout`] on to whatever it waits for.
    pub fn run_blocking(self, mut operation: impl FnMut(Attempt) -> Result<T, E>) -> Result<T, Error<E>> {
        let clock = Parking::default();
        let operation = |attempt: Attempt| {
            ready(RUNNING_WRITE.sync_scope(attempt.write_id().map(Into::into), || operation(attempt)))
        };
        clock.block_on(self.drive(&clock, operation, drop))
    }

    async fn drive<C: Clock, F>(
        self,
        clock: &C,
        operation: impl FnMut(Attempt) -> F,
        outlive: impl FnMut(Straggler<Pin<Box<F>>>),
    ) -> Result<T, Error<E>>
    where
        F: Future<Output = Result<T, E>>,
    {
        let Self { call, mut write, verify } = self;
        write.within = write.within.or_else(|| RUNNING_WRITE.try_with(|id| id.as_deref().map(str::to_owned)).ok()?);
        let store = call.executor.store.clone().unwrap_or_default();
        let mut recovery = WriteRecovery::new(call.begin(clock.now()), &store, write);
        recovery.may_block = C::BLOCKS;
        if verify.is_some() {
            recovery = recovery.with_verify();
        }
        let transport = WriteOperation { call, operation, outlive, verify, check: None, verified: None };
        let mut driver = Driver::new(recovery, transport);
        // Set while the call waits for a resolution, to the count of attempts at the start of that wait.
        let mut awaiting = None;
        loop {
            let outcome = driver.run_on(clock).await;
            let own = (outcome == Outcome::Success).then(|| driver.take_output()).flatten().and_then(Result::ok);
            let value = own.or_else(|| driver.transport_mut().verified.take());
            if let Some(value) = value.or_else(|| value_of(driver.call().write()?.replay()?)) {
                let report = driver.report();
                driver.transport_mut().call.deliver(&report);
                return Ok(value);
            }
            let error = error_of(&mut driver);
            let attempts = error.report().attempt_count();
            let is_overdue = awaiting == Some(attempts) && error.is_unknown();
            let decision = decided((!is_overdue).then(|| driver.transport_mut().call.decide(&error)).flatten()).await;
            awaiting = matches!(decision, Decision::AwaitResolution(_)).then_some(attempts);
            if let Err(error) = resume(&mut driver, clock, &decision, error) {
                return driver.transport_mut().call.conclude(decision, error);
            }
        }
    }
}

impl<T, E> fmt::Debug for WriteCall<'_, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriteCall").field("call", &self.call).finish_non_exhaustive()
    }
}
