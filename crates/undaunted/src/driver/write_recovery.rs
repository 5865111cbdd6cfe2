//! A call of a write, with the ledger's part done for its driver.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::{Duration, Instant};

use super::clock::{Clock, Tokio};
use super::late::Late;
use super::store_client::StoreClient;
use crate::failure::Failure;
use crate::gate::Occupancy;
use crate::ledger::{Ending, Receipt, Refusal, Resolution, Write};
use crate::recovery::for_model::message;
use crate::recovery::write::{Next, WriteState};
use crate::recovery::{Recovery, Report, Step};
use crate::store::Store;
use crate::text::printable;
use crate::usage::Usage;

/// A [`Recovery`] for a write, which records it in a store before it is sent and after it ends.
///
/// It is driven in the same way, by any runtime or none. It never blocks: the store is reached from
/// other threads, and meanwhile the step is [`Step::Wait`]. Dropping it means that the caller has
/// gone. Most programs use [`Executor::write`](crate::Executor::write) instead.
///
/// ```
/// use std::{sync::Arc, task::Waker, time::Instant};
/// use undaunted::driver::WriteRecovery;
/// use undaunted::ledger::{Receipt, Write};
/// use undaunted::recovery::{Plan, Recovery, Step};
/// use undaunted::{Policy, store::Store};
///
/// let (store, plan, now) = (Store::memory(), Arc::new(Plan::new("charge", Policy::tool())), Instant::now());
/// let mut charges = 0;
/// for _ in 0..2 {
///     let write = Write::new("charge", &1999.into()).with_key("order-42");
///     let mut call = WriteRecovery::new(Recovery::new(plan.clone(), now), &store, write);
///     while let Step::Attempt(_) = call.poll(now, Waker::noop()) {
///         charges += 1;
///         call.handle_success(now, Receipt::new("paid"));
///     }
/// }
/// assert_eq!(charges, 1);
/// ```
pub struct WriteRecovery {
    machine: WriteState,
    client: Arc<StoreClient>,
    grace: Duration,
    /// Shared with any [`Late`] of the running attempt.
    place: Arc<OnceLock<Occupancy>>,
    /// The latest time that the driver has given.
    now: Instant,
    is_at_store: bool,
    has_left: bool,
    /// Its driver blocks anyway, so handing the store's work to another thread would only cost time.
    pub(crate) may_block: bool,
}

impl WriteRecovery {
    /// Begins a call. A plan that says it is safe is taken as [`Effect::Write`](crate::Effect::Write).
    pub fn new(recovery: Recovery, store: &Store, mut write: Write) -> Self {
        let now = recovery.started();
        let machine = WriteState::new(recovery);
        write.receiver = machine.receiver();
        Self {
            machine,
            grace: write.grace,
            place: Arc::default(),
            client: StoreClient::new(store, write),
            now,
            is_at_store: false,
            has_left: false,
            may_block: false,
        }
    }

    /// Asks for [`Step::Verify`] whenever the write's outcome is unknown.
    #[must_use]
    pub fn with_verify(mut self) -> Self {
        self.machine.enable_verify();
        self
    }

    /// What to do next, as [`Recovery::poll`].
    ///
    /// On [`Step::Finish`], look at [`replay`](Self::replay) and [`refusal`](Self::refusal) first.
    /// From then on the answer counts as delivered.
    pub fn poll(&mut self, now: Instant, waker: &Waker) -> Step {
        self.now = now;
        self.hand_over_place();
        loop {
            if self.is_at_store {
                let Some(reply) = self.client.take_reply(waker) else { return Step::Wait { until: None } };
                self.is_at_store = false;
                self.machine.handle_reply(now, reply, self.client.id_and_key());
            }
            match self.machine.poll(now, waker) {
                Next::StoreRequest(request) => {
                    self.is_at_store = true;
                    self.client.start(request, self.may_block);
                }
                Next::Step(step) => {
                    if matches!(step, Step::Finish(_)) {
                        if !std::mem::replace(&mut self.has_left, true) {
                            self.tell_operator();
                        }
                        self.client.leave();
                    }
                    return step;
                }
            }
        }
    }

    /// Logs what the report lacks: the command that settles the write, or what is wrong with the store.
    fn tell_operator(&self) {
        if let Some(refusal) = self.refusal().filter(|it| !matches!(it, Refusal::Conflict | Refusal::StillRunning)) {
            tracing::warn!(operation = self.recovery().plan().name(), "{}", printable(&refusal.to_string()));
        }
    }

    /// [`poll`](Self::poll) on Tokio's clock, with the waiting done. The future may be dropped and
    /// this called again.
    pub async fn next_step(&mut self) -> Step {
        Tokio.next_step(|context| self.poll(Tokio.now(), context.waker())).await
    }

    /// The key for the tool and for `verify`: the explicit key, or else an id of this one write.
    pub fn key(&self) -> Option<&str> {
        self.machine.subject().map(|write| &*write.key)
    }

    /// The running attempt ended the write. Go on polling, so that this is recorded.
    pub fn handle_success(&mut self, now: Instant, receipt: Receipt) {
        self.machine.handle_ending(now, Ending::Done(receipt));
    }

    /// The running attempt stopped to ask something. Only a write [continuing](Write::continuing)
    /// `token`, or with the same [call id](Write::with_call_id), re-enters it.
    pub fn handle_suspension(&mut self, now: Instant, token: impl AsRef<[u8]>) {
        self.machine.handle_ending(now, Ending::Suspended(Write::continuation(token.as_ref())));
    }

    /// The running attempt failed. If that was the tool's definite answer, `error` is what repeats get.
    pub fn handle_failure(&mut self, now: Instant, failure: Failure, error: impl Into<String>) {
        self.machine.handle_failure(now, failure, error.into());
    }

    /// The running attempt outlived its timeout. To let it finish, take [`late`](Self::late) first.
    pub fn handle_timeout(&mut self, now: Instant) {
        self.machine.recovery.handle_timeout(now);
    }

    /// A way for the running attempt to report its end once nobody waits for it, to be taken
    /// at [`Step::Abandon`], or before a cancellation or a drop. `None` if the write is not running.
    pub fn late(&self) -> Option<Late> {
        Some(Late {
            lease: self.client.lease()?,
            late_end_reader: self.machine.late_end_reader(),
            grace: self.grace,
            _place: self.place.clone(),
            deadline: self.recovery().deadline(),
            heard: None,
            is_paused: false,
        })
    }

    pub(super) fn late_if_sent(&self) -> Option<Late> {
        self.machine.has_attempt_out().then(|| self.late()).flatten()
    }

    /// Leaves an attempt's place at its gate to its `Late`. If none was taken, that frees the place.
    fn hand_over_place(&mut self) {
        if let Some(place) = self.machine.take_place() {
            std::mem::take(&mut self.place).get_or_init(|| place);
        }
    }

    /// At [`Step::Verify`]: when a check that has not answered "cannot tell".
    pub fn verify_expires(&self) -> Option<Instant> {
        self.machine.verify_expires(self.now)
    }

    /// Answers [`Step::Verify`]. `None` is "cannot tell".
    pub fn handle_verdict(&mut self, now: Instant, verdict: Option<Resolution>) {
        if let Some((finding, lease)) = self.machine.handle_verdict(now, verdict).zip(self.client.lease()) {
            lease.verified(finding);
        }
    }

    /// As [`Recovery::handle_repair`].
    pub fn handle_repair(&mut self, changed: bool) {
        self.machine.recovery.handle_repair(changed);
    }

    /// As [`Recovery::handle_usage`].
    pub fn handle_usage(&mut self, usage: Usage) {
        self.machine.recovery.handle_usage(usage);
    }

    /// As [`Recovery::set_deadline`].
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.machine.recovery.set_deadline(deadline);
    }

    /// The call's state, to read.
    pub fn recovery(&self) -> &Recovery {
        &self.machine.recovery
    }

    pub(super) fn recovery_mut(&mut self) -> &mut Recovery {
        &mut self.machine.recovery
    }

    /// As [`Recovery::report`].
    pub fn report(&self) -> Report {
        self.machine.recovery.report()
    }

    /// The answer of a finished call, if it came from an earlier run or from `verify`.
    pub fn replay(&self) -> Option<&Receipt> {
        self.machine.replay()
    }

    /// Why a finished call has no answer, if the ledger refused it or its outcome is unknown.
    pub fn refusal(&self) -> Option<&Refusal> {
        self.machine.refusal()
    }

    /// A short message for a model about a call that has no result to give it, as [`Report::for_model`].
    pub fn for_model(&self, cause: Option<&str>) -> String {
        message(&self.report(), self.refusal(), self.replay(), cause)
    }

    /// Ends the call because its caller has left. Dropping it does the same, without a report.
    pub fn cancel(&mut self, now: Instant) {
        if !std::mem::replace(&mut self.has_left, true) {
            self.is_at_store = false;
            self.client.abandon(self.machine.cancel(now));
            self.hand_over_place();
        }
    }

    /// The answer of this finished call did not reach its caller after all, so a repeat is to get it.
    pub fn undeliver(&mut self) {
        self.client.abandon(None);
    }

    /// Starts a failed call afresh, and returns whether it could. An unknown write is thereby
    /// settled as not having happened; if it is still running, the call joins it.
    pub fn try_again(&mut self, now: Instant) -> bool {
        self.resume(now, None)
    }

    /// Reopens a call whose outcome is unknown, to wait at most `patience` for a person to resolve
    /// the write or for its late result. It then gets the result, or runs. Returns whether it could.
    pub(crate) fn await_resolution(&mut self, now: Instant, patience: Duration) -> bool {
        matches!(self.refusal(), Some(Refusal::Unknown { .. } | Refusal::StillRunning))
            && self.resume(now, Some(patience))
    }

    fn resume(&mut self, now: Instant, patience: Option<Duration>) -> bool {
        let resumed = self.machine.try_again(now, patience);
        if resumed {
            (self.client, self.has_left) = (self.client.successor(), false);
        }
        resumed
    }
}

impl Drop for WriteRecovery {
    fn drop(&mut self) {
        self.cancel(self.now);
    }
}

impl fmt::Debug for WriteRecovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WriteRecovery").field("recovery", self.recovery()).finish_non_exhaustive()
    }
}
