//! The error of a call that could not be recovered.

use std::error::Error as StdError;
use std::fmt;
use std::sync::LazyLock;

use crate::failure::{Circumstance, Failure, Kind};
use crate::ledger::{Receipt, Refusal};
use crate::recovery::for_model::{already_done, message};
use crate::recovery::{Outcome, Report};

/// A call that failed for good, with the original error from each target that gave one.
#[derive(Debug)]
pub struct Error<E>(Box<Details<E>>);

/// The last error from one target, after its attempt's number and the target's place in the plan.
pub(super) type Cause<E> = (u32, usize, E);

#[derive(Debug)]
struct Details<E> {
    report: Report,
    causes: Vec<Cause<E>>,
    refusal: Option<Refusal>,
    receipt: Option<Receipt>,
}

impl<E> Error<E> {
    pub(super) fn new(report: Report, mut causes: Vec<Cause<E>>) -> Self {
        causes.sort_by_key(|(_, target, _)| *target);
        Self(Box::new(Details { report, causes, refusal: None, receipt: None }))
    }

    pub(super) fn with_ledger(mut self, refusal: Option<&Refusal>, receipt: Option<&Receipt>) -> Self {
        (self.0.refusal, self.0.receipt) = (refusal.cloned(), receipt.cloned());
        self
    }

    pub(super) fn into_causes(self) -> Vec<Cause<E>> {
        self.0.causes
    }

    /// For a write, why the ledger refused it or that its outcome is unknown, and how to settle that.
    pub fn refusal(&self) -> Option<&Refusal> {
        self.0.refusal.as_ref()
    }

    /// For a write that is already done but has no value to return, its receipt: it ended with an
    /// error, or its result was not kept or is of another type.
    pub fn receipt(&self) -> Option<&Receipt> {
        self.0.receipt.as_ref()
    }

    /// The account of the call.
    pub fn report(&self) -> &Report {
        &self.0.report
    }

    /// Whether it was a write that may have happened.
    pub fn is_unknown(&self) -> bool {
        self.report().outcome == Outcome::Unknown
    }

    /// How the [leading attempt](Report::leading_attempt) failed. `None` if nothing was sent.
    pub fn failure(&self) -> Option<&Failure> {
        self.report().leading_attempt()?.failure.as_ref()
    }

    /// The original error of the leading attempt. `None` if that timed out, or if nothing was sent.
    pub fn cause(&self) -> Option<&E> {
        Some(&self.0.causes[self.leading_cause()?].2)
    }

    /// Takes out the [`cause`](Self::cause), or gives this error back if there is none.
    pub fn into_cause(mut self) -> Result<E, Self> {
        self.leading_cause().map(|index| self.0.causes.remove(index).2).ok_or(self)
    }

    fn leading_cause(&self) -> Option<usize> {
        let leading = self.report().leading_attempt()?.number;
        self.0.causes.iter().position(|(number, ..)| *number == leading)
    }

    /// Each target's name with the original error of its last attempt, in the plan's order.
    pub fn causes(&self) -> impl Iterator<Item = (&str, &E)> {
        self.0.causes.iter().filter_map(|(_, target, cause)| {
            let attempt = self.report().attempts.iter().rfind(|attempt| attempt.target_index == *target)?;
            Some((&*attempt.target, cause))
        })
    }

    /// A short message for a model, honest about what it should do next.
    pub fn for_model(&self) -> String
    where
        E: fmt::Display,
    {
        let cause = self.cause().map(ToString::to_string);
        message(self.report(), self.refusal(), self.receipt(), cause.as_deref())
    }
}

/// The report's summary, and then each target's own error.
impl<E: fmt::Display> fmt::Display for Error<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.receipt() {
            Some(receipt) => f.write_str(&already_done(&self.report().operation, receipt))?,
            None => f.write_str(&self.report().summary())?,
        }
        self.refusal().map_or(Ok(()), |refusal| write!(f, "\n  {refusal}"))?;
        self.causes().try_for_each(|(target, cause)| write!(f, "\n  {target}: {cause}"))
    }
}

/// The `source` of an unknown write is a [`Failure`] that says so to any call around it. It is never the
/// original error, since that would need `E: Error`, which boxed errors and `anyhow`'s are not.
impl<E: fmt::Debug + fmt::Display> StdError for Error<E> {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        static IN_DOUBT: LazyLock<Failure> = LazyLock::new(|| {
            Failure::new(Kind::Other).with_circumstance(Circumstance::InDoubt).with_reason("a write may have happened")
        });
        self.is_unknown().then_some(&*IN_DOUBT)
    }
}
