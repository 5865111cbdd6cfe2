//! The loop: does what the state machine says, and decides nothing.

use std::future::{Future, poll_fn};
use std::pin::pin;
use std::task::{Context, Poll};
use std::time::Instant;

use super::call_state::CallState;
use super::clock::{Clock, Tokio};
use super::outputs::Outputs;
use super::signals::Signals;
use super::skipping::SkippingClock;
use super::straggler::Straggler;
use super::transport::Transport;
use crate::recovery::{Abandoned, Attempt, Outcome, Report, Step};

/// Runs one call over a transport. Dropping it cancels the call.
///
/// `F` and `O` are the transport's own [`Exchange`](Transport::Exchange) and [`Output`](Transport::Output).
// They are named here so that the compiler can prove a running call `Send` whatever its transport borrows.
pub struct Driver<T: Transport<Exchange = F, Output = O>, F = <T as Transport>::Exchange, O = <T as Transport>::Output>
{
    call: CallState,
    transport: T,
    running: Vec<Exchange<F>>,
    outputs: Outputs<O>,
    /// The latest time that the clock has given.
    now: Instant,
    /// Any attempts around this call have been told that a write is under way inside them.
    has_noted_write: bool,
}

struct Exchange<F> {
    number: u32,
    target: usize,
    future: F,
    signals: Signals,
}

impl<T: Transport<Exchange = F, Output = O>, F, O> Driver<T, F, O> {
    /// Sets up a call, from a [`Recovery`](crate::recovery::Recovery) or a [`WriteRecovery`](super::WriteRecovery).
    pub fn new(call: impl Into<CallState>, transport: T) -> Self {
        let call = call.into();
        Self {
            now: call.recovery().started(),
            call,
            transport,
            running: Vec::new(),
            outputs: Outputs::default(),
            has_noted_write: false,
        }
    }

    /// The call's state.
    pub fn call(&self) -> &CallState {
        &self.call
    }

    /// The call's state, as for [trying again](CallState::try_again) before another [`run`](Self::run).
    pub fn call_mut(&mut self) -> &mut CallState {
        &mut self.call
    }

    /// The transport.
    pub fn transport(&self) -> &T {
        &self.transport
    }

    /// The transport, to change.
    pub fn transport_mut(&mut self) -> &mut T {
        &mut self.transport
    }

    /// The account of the call.
    pub fn report(&self) -> Report {
        self.call.report()
    }

    /// Takes what the caller of a finished call gets: the winning answer, or else the leading error.
    pub fn take_output(&mut self) -> Option<O> {
        self.outputs.take(self.call.recovery())
    }

    pub(crate) fn outputs_mut(&mut self) -> (&mut Outputs<O>, &CallState) {
        (&mut self.outputs, &self.call)
    }

    /// Ends the call, if it has not ended, because its caller has left. A write that has been sent is handed to
    /// [`Transport::outlive`].
    pub fn cancel(&mut self, now: Instant) {
        while let Some(exchange) = self.running.pop() {
            exchange.signals.take(None).into_iter().for_each(|it| self.call.handle_signal(now, exchange.number, it));
            self.let_go(exchange);
        }
        self.call.cancel(now);
    }

    fn let_go(&mut self, Exchange { future, signals, .. }: Exchange<F>) {
        if let Some(late) = self.call.write().and_then(|write| write.late_if_sent()) {
            self.transport.outlive(Straggler { exchange: future, signals, late });
        }
    }
}

impl<T: Transport<Exchange = F, Output = O>, F: Future + Unpin, O> Driver<T, F, O> {
    /// Runs the call to its end. It needs a Tokio runtime with timers.
    ///
    /// The future may be dropped and this called again, as in a `select!` loop, unless a repair or a check is under
    /// way.
    pub async fn run(&mut self) -> Outcome {
        self.run_on(&Tokio).await
    }

    /// As [`run`](Self::run), for a call that began at a time on this clock.
    #[doc(hidden)]
    pub async fn run_by(&mut self, clock: &SkippingClock) -> Outcome {
        self.run_on(clock).await
    }

    pub(crate) async fn run_on(&mut self, clock: &impl Clock) -> Outcome {
        loop {
            match clock.next_step(|context| self.poll(clock, context)).await {
                Step::Attempt(attempt) => self.start(attempt),
                Step::Abandon { number, reason } => self.abandon(number, reason),
                Step::Retrying(retry) => self.transport.on_retry(&retry),
                Step::Repair => self.repair().await,
                Step::Verify => self.verify(clock).await,
                Step::Wait { .. } => unreachable!("the clock does the waiting"),
                Step::Finish(outcome) => {
                    if outcome != Outcome::Unknown && std::mem::take(&mut self.has_noted_write) {
                        Signals::note_write(false);
                    }
                    return outcome;
                }
            }
        }
    }

    /// Lets each attempt run as far as it can, and then asks the machine. So an answer beats a timer that is due.
    fn poll(&mut self, clock: &impl Clock, context: &mut Context<'_>) -> Step {
        let (mut index, mut latest) = (0, None);
        while let Some(exchange) = self.running.get_mut(index) {
            let (number, target) = (exchange.number, exchange.target);
            index += 1;
            if !self.call.recovery().is_running(number) {
                continue;
            }
            // With no waker, so that the attempt's own signals do not wake the task that is about to read them.
            let mut signals = exchange.signals.take(None);
            let mut future = std::pin::Pin::new(&mut exchange.future);
            let polled = exchange.signals.around(|| future.as_mut().poll(context));
            signals.append(&mut exchange.signals.take(polled.is_pending().then_some(context.waker())));
            let now = *latest.insert(clock.now());
            signals.into_iter().for_each(|signal| self.call.handle_signal(now, number, signal));
            if let Poll::Ready(ended) = polled {
                index -= 1;
                self.running.remove(index);
                let output = self.call.handle_end(now, number, self.transport.read(ended));
                self.outputs.keep(self.call.recovery(), number, target, output);
            }
        }
        self.now = latest.unwrap_or_else(|| clock.now());
        let step = self.call.poll(self.now, context.waker());
        if matches!(step, Step::Wait { .. }) && self.call.recovery().waits_for().is_some() {
            self.transport.on_wait(self.call.recovery());
            if self.call.recovery().rests_until().is_some_and(|until| clock.skip_to(until)) {
                context.waker().wake_by_ref();
            }
        }
        step
    }

    fn start(&mut self, attempt: Attempt) {
        if self.call.write().is_some() && !std::mem::replace(&mut self.has_noted_write, true) {
            Signals::note_write(true);
        }
        let (number, target, signals) = (attempt.number(), attempt.target_index(), Signals::default());
        let future = signals.around(|| self.transport.send(attempt, signals.clone()));
        self.running.push(Exchange { number, target, future, signals });
    }

    fn abandon(&mut self, number: u32, reason: Abandoned) {
        let Some(index) = self.running.iter().position(|exchange| exchange.number == number) else { return };
        let exchange = self.running.remove(index);
        if reason != Abandoned::Lost {
            self.outputs.keep(self.call.recovery(), number, exchange.target, None);
        }
        self.let_go(exchange);
    }

    async fn repair(&mut self) {
        let recovery = self.call.recovery();
        let Some((target, failure)) = recovery.last_failed_target().zip(recovery.last_failure()) else { return };
        let changed = self.transport.repair(target, failure, self.outputs.last_of(target)).await;
        self.call.handle_repair(changed);
    }

    async fn verify(&mut self, clock: &impl Clock) {
        let Some(write) = self.call.write_mut() else { return };
        let expires = write.verify_expires();
        self.transport.start_verifying(write.key().unwrap_or_default());
        let check = pin!(poll_fn(|context| self.transport.poll_verdict(context)));
        let verdict = clock.within(|| expires, check).await;
        write.handle_verdict(clock.now(), verdict.flatten());
    }
}

impl<T: Transport<Exchange = F, Output = O>, F, O> Drop for Driver<T, F, O> {
    fn drop(&mut self) {
        // An attempt that has panicked must not be polled again, wherever that might be.
        if std::thread::panicking() {
            self.running.clear();
        }
        if self.has_noted_write && !self.running.is_empty() {
            Signals::note_write(true);
        }
        self.cancel(self.now);
    }
}

impl<T: Transport<Exchange = F, Output = O>, F, O> std::fmt::Debug for Driver<T, F, O> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Driver").field("call", &self.call).finish_non_exhaustive()
    }
}
