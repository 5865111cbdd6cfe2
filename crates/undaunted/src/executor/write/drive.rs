//! The driver of a write: does what the clerk says, and turns values into receipts and back.

use std::fmt::Display;
use std::future::Future;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Verdict, WriteCall};
use crate::executor::clock::Clock;
use crate::executor::drive::{decided, within};
use crate::executor::{Clerk, Decision, Error, Late};
use crate::ledger::{Receipt, Resolution};
use crate::recovery::{Attempt, Step};
use crate::time::{after, earlier};

impl<T: Serialize + DeserializeOwned, E: Display> WriteCall<'_, T, E> {
    pub(super) async fn drive<C: Clock, F>(
        self,
        clock: &C,
        mut operation: impl FnMut(Attempt, Option<Late>) -> F,
    ) -> Result<T, Error<E>>
    where
        F: Future<Output = Result<T, E>>,
    {
        let Self { mut call, write, mut verify } = self;
        let store = call.executor.store.clone().unwrap_or_default();
        let mut clerk = Clerk::new(call.begin(clock.now()), &store, write);
        clerk.may_block = C::BLOCKS;
        if verify.is_some() {
            clerk = clerk.with_verify();
        }
        let mut causes: Vec<Option<E>> = clerk.recovery().plan().targets().iter().map(|_| None).collect();
        let (mut target, mut value) = (0, None);
        let mut is_awaiting = false;
        loop {
            match clock.next_step(&mut clerk).await {
                Step::Attempt(attempt) => {
                    (target, value, is_awaiting) = (attempt.target_index(), None, false);
                    let expires = attempt.expires();
                    causes[target] = match within(clock, expires, operation(attempt, clerk.late())).await {
                        Some(Ok(result)) => {
                            call.meter(&result).into_iter().for_each(|usage| clerk.handle_usage(usage));
                            clerk.handle_success(clock.now(), receipt(&result));
                            value = Some(result);
                            None
                        }
                        Some(Err(cause)) => {
                            clerk.handle_failure(clock.now(), call.classify(&cause), cause.to_string());
                            Some(cause)
                        }
                        None => {
                            clerk.handle_timeout(clock.now());
                            None
                        }
                    };
                }
                Step::Verify => {
                    let timeout = clerk.recovery().plan().policy().timeout().map(|timeout| after(clock.now(), timeout));
                    let check = verify.as_mut().zip(clerk.key()).map(|(verify, key)| verify(key.to_owned()));
                    let verdict = match check {
                        Some(check) => within(clock, earlier(timeout, clerk.recovery().deadline()), check).await,
                        None => None,
                    };
                    let resolution = match verdict {
                        Some(Verdict::Happened(result)) => Some(Resolution::Happened(receipt(value.insert(result)))),
                        Some(Verdict::NotHappened) => Some(Resolution::NotHappened),
                        Some(Verdict::CannotTell) | None => None,
                    };
                    clerk.handle_verdict(clock.now(), resolution);
                }
                Step::Retrying(retry) => call.announce(&retry),
                Step::Repair => clerk.handle_repair(call.mend(&mut (), causes[target].as_ref())),
                Step::Wait { .. } => unreachable!("the clock does the waiting"),
                Step::Finish(_) => {
                    if let Some(value) = value.take().or_else(|| read(clerk.replay()?)) {
                        call.deliver(&clerk.report());
                        return Ok(value);
                    }
                    let error = Error::new(clerk.report(), causes).with_ledger(clerk.refusal(), clerk.replay());
                    let is_overdue = is_awaiting && error.is_unknown();
                    let decision = if is_overdue { Decision::GiveUp } else { decided(call.decide(&error)).await };
                    let goes_on = match decision {
                        Decision::Retry => clerk.try_again(clock.now()),
                        Decision::AwaitResolution(patience) => {
                            is_awaiting = true;
                            clerk.await_resolution(clock.now(), patience)
                        }
                        _ => false,
                    };
                    if !goes_on {
                        return call.conclude(decision, error);
                    }
                    causes = error.into_causes();
                }
            }
        }
    }
}

/// A value that cannot be written down still shows that the write is done.
pub(super) fn receipt(value: &impl Serialize) -> Receipt {
    serde_json::to_string(value).map_or_else(|_| Receipt::without_result(), Receipt::new)
}

/// A write that returns `()` needs no stored result.
fn read<T: DeserializeOwned>(receipt: &Receipt) -> Option<T> {
    let result = receipt.result().or((size_of::<T>() == 0).then_some("null"));
    serde_json::from_str(result.filter(|_| !receipt.is_error())?).ok()
}
