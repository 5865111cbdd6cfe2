//! A safe call or a write, behind one set of methods, so that no driver is written twice.

use std::task::Waker;
use std::time::Instant;

use super::ended::Ended;
use super::write_recovery::WriteRecovery;
use crate::ledger::Receipt;
use crate::recovery::{Recovery, Report, Signal, Step};

/// The state of one call, of either sort.
#[derive(Debug)]
// Boxing the safe call would cost every success an allocation.
#[expect(clippy::large_enum_variant)]
pub enum CallState {
    /// A call with no record in the ledger.
    Safe(Recovery),
    /// A write that goes through the ledger.
    Write(Box<WriteRecovery>),
}

impl CallState {
    /// As [`Recovery::poll`].
    pub fn poll(&mut self, now: Instant, waker: &Waker) -> Step {
        match self {
            Self::Safe(recovery) => recovery.poll(now, waker),
            Self::Write(write) => write.poll(now, waker),
        }
    }

    /// As [`Recovery::handle_signal`].
    pub fn handle_signal(&mut self, now: Instant, number: u32, signal: Signal) {
        self.recovery_mut().handle_signal(now, number, signal);
    }

    /// The attempt with this number ended. Its output is given back, for the driver to keep.
    pub fn handle_end<T>(&mut self, now: Instant, number: u32, mut ended: Ended<T>) -> Option<T> {
        if let Some(usage) = ended.usage {
            self.handle_signal(now, number, Signal::Usage(usage));
        }
        match (self, ended.failure.take(), ended.suspension.take()) {
            (Self::Safe(recovery), failure, _) => recovery.handle_end(now, number, failure),
            (Self::Write(write), ..) if !write.recovery().is_running(number) => {}
            (Self::Write(write), Some(failure), _) => write.handle_failure(now, failure, ended.error_text()),
            (Self::Write(write), None, Some(token)) => write.handle_suspension(now, token),
            (Self::Write(write), None, None) => {
                write.handle_success(now, ended.receipt.unwrap_or_else(Receipt::without_result));
            }
        }
        ended.output
    }

    /// As [`Recovery::handle_repair`].
    pub fn handle_repair(&mut self, changed: bool) {
        self.recovery_mut().handle_repair(changed);
    }

    /// As [`Recovery::set_deadline`].
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.recovery_mut().set_deadline(deadline);
    }

    /// Ends the call because its caller has left.
    pub fn cancel(&mut self, now: Instant) {
        match self {
            Self::Safe(recovery) => recovery.cancel(now),
            Self::Write(write) => write.cancel(now),
        }
    }

    /// Starts a failed call afresh, as [`Recovery::try_again`], and returns whether it could.
    pub fn try_again(&mut self, now: Instant) -> bool {
        match self {
            Self::Safe(recovery) => {
                recovery.try_again(now);
                !recovery.is_finished()
            }
            Self::Write(write) => write.try_again(now),
        }
    }

    /// The call's state, to read.
    pub fn recovery(&self) -> &Recovery {
        match self {
            Self::Safe(recovery) => recovery,
            Self::Write(write) => write.recovery(),
        }
    }

    /// As [`Recovery::report`].
    pub fn report(&self) -> Report {
        self.recovery().report()
    }

    /// The ledger's side of the call, if it is a write.
    pub fn write(&self) -> Option<&WriteRecovery> {
        if let Self::Write(write) = self { Some(write) } else { None }
    }

    /// As [`write`](Self::write), to change.
    pub fn write_mut(&mut self) -> Option<&mut WriteRecovery> {
        if let Self::Write(write) = self { Some(write) } else { None }
    }

    fn recovery_mut(&mut self) -> &mut Recovery {
        match self {
            Self::Safe(recovery) => recovery,
            Self::Write(write) => write.recovery_mut(),
        }
    }
}

impl From<Recovery> for CallState {
    fn from(recovery: Recovery) -> Self {
        Self::Safe(recovery)
    }
}

impl From<WriteRecovery> for CallState {
    fn from(write: WriteRecovery) -> Self {
        Self::Write(Box::new(write))
    }
}
