//! A call's state, and the steps that it asks for.

use std::task::Waker;
use std::time::Instant;

use http::HeaderMap;
use undaunted::dialect::Rules;
use undaunted::driver::{CallState, Late, WriteRecovery};
use undaunted::ledger::{Receipt, Refusal, Resolution, Write, without_operator_text};
use undaunted::recovery::{self, Abandoned, Recovery};
use undaunted::store::Store;
use undaunted::{Action, Attempt, Failure, Kind, Report};

use crate::clock::Clock;
use crate::error::InvalidInput;
use crate::plan::Plan;
use crate::step::{Order, Step};

/// What one call adds to its plan.
#[derive(Default)]
pub struct CallOptions<'a> {
    /// Asks for [`Step::Repair`].
    pub repairs: bool,
    /// Records the call as this write in this store.
    pub write: Option<(&'a Store, Write)>,
    /// Asks for [`Step::Verify`].
    pub verifies: bool,
    /// The tokens that the request is expected to use; 0 if that is not known.
    pub tokens: u64,
}

/// The state of one call. Dropping it cancels the call, and leaves any write that is still running unknown.
pub struct Call {
    pub(super) state: CallState,
    pub(crate) rules: Rules,
    pub(super) clock: Clock,
    /// Whom to wake, and when they will poll anyway.
    pub(super) sleeper: Option<(Waker, Option<Instant>)>,
    pub(super) is_racing: bool,
    pub(super) is_answered: bool,
    pub(super) writes_inside: u32,
    /// The writes that nobody waits for, by attempt.
    pub(super) late: Vec<(u32, Late)>,
    /// The attempts of a safe call that timed out, and that a retry may have replaced.
    pub(super) timed_out: Vec<u32>,
    /// The attempts that were running when the caller left.
    pub(super) left: Vec<u32>,
}

impl Call {
    /// Begins a call.
    pub fn new(plan: &Plan, options: CallOptions<'_>) -> Self {
        let clock = Clock::new();
        let recovery = Recovery::new(plan.get(), clock.now()).with_cost(options.tokens);
        let recovery = if options.repairs { recovery.with_repair() } else { recovery };
        let state = match options.write {
            None => recovery.into(),
            Some((store, write)) => {
                let write = WriteRecovery::new(recovery, store, write);
                if options.verifies { write.with_verify() } else { write }.into()
            }
        };
        let (rules, late, timed_out, left) = (plan.rules.clone(), Vec::new(), Vec::new(), Vec::new());
        Self {
            state,
            rules,
            clock,
            sleeper: None,
            is_racing: false,
            is_answered: false,
            writes_inside: 0,
            late,
            timed_out,
            left,
        }
    }

    /// The first attempt of a safe call, if nothing stands in its way. Otherwise, [`poll`](Self::poll).
    pub fn begin(&mut self) -> Option<Order> {
        let CallState::Safe(recovery) = &mut self.state else { return None };
        let recovery::Step::Attempt(attempt) = recovery.poll(self.clock.now(), Waker::noop()) else { return None };
        Some(order(&attempt))
    }

    /// What to do next. `waker` is woken, on any thread, if a wait should end early.
    pub fn poll(&mut self, waker: Waker) -> Step {
        self.sleeper = None;
        match self.state.poll(self.clock.now(), &waker) {
            recovery::Step::Attempt(attempt) => {
                (self.is_racing, self.is_answered, self.writes_inside) = (attempt.is_hedge(), false, 0);
                Step::Attempt(order(&attempt))
            }
            recovery::Step::Abandon { number, reason } => {
                let timed_out = reason == Abandoned::TimedOut;
                self.timed_out.extend((timed_out && self.state.write().is_none()).then_some(number));
                Step::Abandon { number, timed_out, grace: self.leave_running(number) }
            }
            recovery::Step::Wait { until } => {
                self.sleeper = Some((waker, until));
                Step::Wait { seconds: until.map(|until| self.clock.seconds_until(until)) }
            }
            recovery::Step::Retrying(retry) => Step::Retrying {
                attempt: retry.attempt,
                target: retry.target.to_string(),
                next_target: retry.next_target.to_string(),
                failure: retry.failure,
                wait: retry.wait.as_secs_f64(),
            },
            recovery::Step::Repair => Step::Repair {
                target: self.recovery().last_failed_target().unwrap_or(0),
                is_too_long: self.recovery().last_failure().is_some_and(|failure| {
                    failure.action == Action::Compact
                        || (failure.kind, failure.action) == (Kind::ContextTooLong, Action::Retry)
                }),
            },
            recovery::Step::Verify => Step::Verify {
                key: self.state.write().and_then(WriteRecovery::key).map(str::to_owned),
                seconds: self
                    .state
                    .write()
                    .and_then(WriteRecovery::verify_expires)
                    .map(|at| self.clock.seconds_until(at)),
            },
            recovery::Step::Finish(_) => Step::Finish { winner: self.recovery().winner() },
            step => unreachable!("{step:?} was not asked for"),
        }
    }

    /// While attempts run, the seconds until the next timer. Unlike a poll, asking changes nothing.
    pub fn time_left(&self) -> Option<f64> {
        self.recovery().next_timer().map(|at| self.clock.seconds_until(at))
    }

    /// Moves the call's clock to the end of its wait, and returns whether time alone would end that.
    ///
    /// `for_everyone` moves the clock of later calls too, as a user's tests need.
    pub fn skip_wait(&mut self, for_everyone: bool) -> Result<bool, InvalidInput> {
        let until = self.recovery().rests_until();
        until.map_or(Ok(false), |until| self.clock.skip_to(until, for_everyone).map(|()| true))
    }

    /// Lets an attempt go on though its caller is about to [`cancel`](Self::cancel). Returns a write's grace.
    pub fn leave_running(&mut self, number: u32) -> Option<f64> {
        let late = self.state.write()?.late()?;
        let grace = late.grace().as_secs_f64();
        self.late.push((number, late));
        Some(grace)
    }

    /// Stops waiting for a write that was left running. Unless it has ended, its outcome is unknown.
    pub fn forget(&mut self, number: u32) {
        self.late.retain(|(late, _)| *late != number);
    }

    /// The caller has left, even if that is after the finish and before it had the answer.
    pub fn cancel(&mut self) {
        let recovery = self.state.recovery();
        self.left.extend((1..=recovery.attempt_count()).filter(|number| recovery.is_running(*number)));
        self.sleeper = None;
        self.state.cancel(self.clock.now());
        if let Some(write) = self.state.write_mut() {
            write.undeliver();
        }
    }

    /// Answers [`Step::Repair`]: whether the request was changed.
    pub fn repaired(&mut self, changed: bool) {
        self.state.handle_repair(changed);
    }

    /// Answers [`Step::Verify`]. `happened` is `None` for "cannot tell".
    pub fn verdict(&mut self, happened: Option<bool>, result: Option<String>) {
        let receipt = result.map_or_else(Receipt::without_result, Receipt::new);
        let verdict = happened.map(|yes| if yes { Resolution::Happened(receipt) } else { Resolution::NotHappened });
        if let Some(write) = self.state.write_mut() {
            write.handle_verdict(self.clock.now(), verdict);
        }
    }

    /// Starts a failed call afresh because somebody has said to, and returns whether it could.
    pub fn try_again(&mut self) -> bool {
        self.state.try_again(self.clock.now())
    }

    /// What the user's rules make of an error that a framework gave as a value, if one of them matches it.
    pub fn taught(&self, error: &str) -> Option<Failure> {
        let unknown = Failure::new(Kind::Other);
        Some(self.rules.apply(unknown.clone(), &HeaderMap::new(), error.as_bytes())).filter(|ruled| *ruled != unknown)
    }

    /// The account of the call so far.
    pub fn report(&self) -> Report {
        self.state.report()
    }

    /// The target whose last error a failed call gives, if anything was sent.
    pub fn leading_target(&self) -> Option<usize> {
        self.recovery().leading_target()
    }

    /// A short message for a model about a call that has no result to give it.
    pub fn for_model(&self, cause: Option<&str>) -> String {
        let cause = cause.map(without_operator_text);
        match (self.refusal(), self.state.write()) {
            (Some(refusal), _) => refusal.for_model(cause),
            (None, Some(write)) => write.for_model(cause),
            (None, None) => self.report().for_model(cause),
        }
    }

    /// The answer of a finished write, if it came from an earlier run or from a check.
    pub fn replay(&self) -> Option<&Receipt> {
        self.state.write()?.replay()
    }

    /// Why a finished write has no answer, if the ledger refused it or its outcome is unknown.
    pub fn refusal(&self) -> Option<&Refusal> {
        self.state.write()?.refusal()
    }

    pub(super) fn recovery(&self) -> &Recovery {
        self.state.recovery()
    }
}

fn order(attempt: &Attempt) -> Order {
    Order {
        target: attempt.target_index(),
        number: attempt.number(),
        timeout: attempt.timeout().map(|timeout| timeout.as_secs_f64()),
        key: attempt.key().map(str::to_owned),
    }
}
