//! A user's function as a transport, and what follows when the call has failed for good.

use std::future::{Future, ready};
use std::pin::Pin;

use futures_util::future::BoxFuture;

use super::call::Call;
use super::error::Error;
use super::hooks::Decision;
use crate::driver::clock::Clock;
use crate::driver::{Driver, Ended, Signals, Transport};
use crate::failure::Failure;
use crate::recovery::{Attempt, Retry};

pub(super) struct Operation<'a, T, E, R, O> {
    pub(super) call: Call<'a, T, E, R>,
    pub(super) request: R,
    pub(super) operation: O,
}

impl<T, E, R, O, F> Transport for Operation<'_, T, E, R, O>
where
    O: FnMut(Attempt, &R) -> F,
    F: Future<Output = Result<T, E>>,
{
    type Output = Result<T, E>;
    type Exchange = Pin<Box<F>>;

    fn send(&mut self, attempt: Attempt, _: Signals) -> Pin<Box<F>> {
        Box::pin((self.operation)(attempt, &self.request))
    }

    fn read(&mut self, result: Result<T, E>) -> Ended<Result<T, E>> {
        self.call.read(result)
    }

    fn repair<'a>(&'a mut self, _: usize, _: &Failure, error: Option<&Result<T, E>>) -> BoxFuture<'a, bool> {
        Box::pin(ready(self.call.mend(&mut self.request, error)))
    }

    fn on_retry(&mut self, retry: &Retry) {
        self.call.announce(retry);
    }
}

/// The error of a call that has failed. It takes each target's own error from the driver.
pub(crate) fn error_of<X, F, T, E>(driver: &mut Driver<X, F, Result<T, E>>) -> Error<E>
where
    X: Transport<Exchange = F, Output = Result<T, E>>,
{
    let (outputs, call) = driver.outputs_mut();
    let causes = outputs.drain().filter_map(|(number, target, result)| Some((number, target, result.err()?)));
    let error = Error::new(call.report(), causes.collect());
    match call.write() {
        Some(write) => error.with_ledger(write.refusal(), write.replay()),
        None => error,
    }
}

/// Does as an `on_failure` handler has decided. If the call goes on, the errors go back to the driver, since the
/// next round may send nothing and have none of its own.
pub(super) fn resume<X, F, T, E>(
    driver: &mut Driver<X, F, Result<T, E>>,
    clock: &impl Clock,
    decision: &Decision<T>,
    error: Error<E>,
) -> Result<(), Error<E>>
where
    X: Transport<Exchange = F, Output = Result<T, E>>,
{
    let call = driver.call_mut();
    let goes_on = match decision {
        Decision::Retry => call.try_again(clock.now()),
        Decision::AwaitResolution(patience) => {
            call.write_mut().is_some_and(|write| write.await_resolution(clock.now(), *patience))
        }
        _ => false,
    };
    if !goes_on {
        return Err(error);
    }
    let (outputs, call) = driver.outputs_mut();
    for (number, target, cause) in error.into_causes() {
        outputs.keep(call.recovery(), number, target, Some(Err(cause)));
    }
    Ok(())
}
