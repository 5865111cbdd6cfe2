//! A user's write as a transport: it turns values into receipts, and finds a late attempt somewhere to finish.

use std::fmt::Display;
use std::future::{Future, ready};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::driver::{Ended, Signals, Straggler, Transport};
use crate::executor::call::Call;
use crate::failure::Failure;
use crate::ledger::{Receipt, Resolution};
use crate::recovery::{Attempt, Retry};

/// What a [`verify`](crate::executor::WriteCall::verify) check found out from the receiver.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict<T> {
    /// The write took effect, with this result.
    Happened(T),
    /// It did not, so it may be sent again. This is not believed while an attempt is still running.
    NotHappened,
    /// The outcome stays unknown.
    CannotTell,
}

pub(super) type Verify<'a, T> = dyn FnMut(String) -> BoxFuture<'a, Verdict<T>> + Send + 'a;

pub(super) struct WriteOperation<'a, T, E, O, S> {
    pub(super) call: Call<'a, T, E>,
    pub(super) operation: O,
    /// Runs a straggler to its end.
    pub(super) outlive: S,
    pub(super) verify: Option<Box<Verify<'a, T>>>,
    pub(super) check: Option<BoxFuture<'a, Verdict<T>>>,
    /// What the check found that the write had returned.
    pub(super) verified: Option<T>,
}

impl<T, E, O, S, F> Transport for WriteOperation<'_, T, E, O, S>
where
    T: Serialize,
    E: Display,
    O: FnMut(Attempt) -> F,
    S: FnMut(Straggler<Pin<Box<F>>>),
    F: Future<Output = Result<T, E>>,
{
    type Output = Result<T, E>;
    type Exchange = Pin<Box<F>>;

    fn send(&mut self, attempt: Attempt, _: Signals) -> Pin<Box<F>> {
        (self.check, self.verified) = (None, None);
        Box::pin((self.operation)(attempt))
    }

    fn read(&mut self, result: Result<T, E>) -> Ended<Result<T, E>> {
        let receipt = receipt_of(&result);
        self.call.read(result).with_receipt(receipt)
    }

    fn repair<'a>(&'a mut self, _: usize, _: &Failure, error: Option<&Result<T, E>>) -> BoxFuture<'a, bool> {
        Box::pin(ready(self.call.mend(&mut (), error)))
    }

    fn start_verifying(&mut self, key: &str) {
        self.check = self.verify.as_mut().map(|verify| verify(key.to_owned()));
    }

    fn poll_verdict(&mut self, context: &mut Context<'_>) -> Poll<Option<Resolution>> {
        let Some(check) = &mut self.check else { return Poll::Ready(None) };
        check.poll_unpin(context).map(|verdict| match verdict {
            Verdict::Happened(value) => Some(Resolution::Happened(receipt(self.verified.insert(value)))),
            Verdict::NotHappened => Some(Resolution::NotHappened),
            Verdict::CannotTell => None,
        })
    }

    fn on_retry(&mut self, retry: &Retry) {
        self.call.announce(retry);
    }

    fn outlive(&mut self, straggler: Straggler<Pin<Box<F>>>) {
        (self.outlive)(straggler);
    }
}

/// Reads a late end. With no classifier, an error settles nothing.
pub(super) fn read_late<T: Serialize, E: Display>(
    result: &Result<T, E>,
    classifier: Option<fn(&E) -> Failure>,
) -> Option<Ended<()>> {
    let failure = match result {
        Ok(_) => None,
        Err(error) => Some(classifier?(error)),
    };
    Some(Ended::new(failure, None).with_receipt(receipt_of(result)))
}

fn receipt_of(result: &Result<impl Serialize, impl Display>) -> Receipt {
    result.as_ref().map_or_else(|error| Receipt::error(error.to_string()), receipt)
}

/// A value that cannot be written down still shows that the write is done.
fn receipt(value: &impl Serialize) -> Receipt {
    serde_json::to_string(value).map_or_else(|_| Receipt::without_result(), Receipt::new)
}

/// A write that returns `()` needs no stored result, and a result that a person gave may be plain text.
pub(super) fn value_of<T: DeserializeOwned>(receipt: &Receipt) -> Option<T> {
    let result = receipt.result().or((size_of::<T>() == 0).then_some("null")).filter(|_| !receipt.is_error())?;
    serde_json::from_str(result).or_else(|_| serde_json::from_value(result.into())).ok()
}
