//! A write that is driven by hand, as the other languages drive it.

use std::future::{Pending, pending};
use std::sync::Arc;
use std::task::Waker;
use std::time::Instant;

use futures_util::FutureExt;
use undaunted::driver::{Driver, Ended, Signals, Straggler, Transport, WriteRecovery};
use undaunted::failure::Circumstance;
use undaunted::ledger::{Receipt, Refusal, Resolution};
use undaunted::recovery::{GaveUp, Recovery, Signal, Step};
use undaunted::{Attempt, Delivery, Effect, Failure, Kind, Outcome, Plan};

use crate::support::*;

fn begin(ledger: &Ledger, plan: Plan) -> WriteRecovery {
    WriteRecovery::new(Recovery::new(Arc::new(plan), Instant::now()), &ledger.store, keyed())
}

async fn attempt(call: &mut WriteRecovery) {
    let step = call.next_step().await;
    assert!(matches!(step, Step::Attempt(_)), "{step:?}");
}

async fn outcome(call: &mut WriteRecovery) -> Outcome {
    loop {
        match call.next_step().await {
            Step::Finish(outcome) => return outcome,
            Step::Retrying(_) => {}
            step => panic!("{step:?}"),
        }
    }
}

fn damage(ledger: &Ledger) {
    rusqlite::Connection::open(&ledger.location).unwrap().execute("UPDATE slots SET records = '[{'", []).unwrap();
}

#[tokio::test]
async fn a_poor_answer_is_the_writes_answer_and_a_repeat_gets_it() {
    for circumstance in [Circumstance::Answered, Circumstance::Suspect] {
        let (ledger, plan) = (Ledger::memory(), || plan("").with_effect(Effect::SingleRequestWrite));
        let mut call = begin(&ledger, plan());
        attempt(&mut call).await;
        call.handle_failure(Instant::now(), Failure::new(Kind::ServerError).with_circumstance(circumstance), "poor");
        outcome(&mut call).await;

        let mut repeat = begin(&ledger, plan());
        outcome(&mut repeat).await;
        assert_eq!(repeat.replay(), Some(&Receipt::error("poor")), "{circumstance:?}");
    }
}

#[tokio::test]
async fn a_verdict_that_nobody_asked_for_settles_nothing() {
    let ledger = Ledger::memory();
    let mut call = begin(&ledger, plan("")).with_verify();
    attempt(&mut call).await;
    call.handle_verdict(Instant::now(), Some(Resolution::Happened(Receipt::new("paid"))));
    assert!(matches!(call.poll(Instant::now(), Waker::noop()), Step::Wait { .. }));
    assert_eq!(call.replay(), None);
}

#[tokio::test]
async fn a_recorded_error_cannot_be_tried_again() {
    let ledger = Ledger::memory();
    ledger.executor().write(keyed()).run_blocking(|_| Charge::Err(Kind::InvalidRequest.into())).unwrap_err();
    let mut repeat = begin(&ledger, plan(""));
    assert_eq!(outcome(&mut repeat).await, Outcome::Failure);
    assert!(!repeat.try_again(Instant::now()));
}

#[tokio::test]
async fn a_store_that_fails_before_a_retry_stops_it_and_keeps_any_doubt() {
    let never_sent = Failure::new(Kind::Network).with_delivery(Delivery::NotSent);
    for (failure, expected) in [(never_sent, Outcome::Failure), (Kind::Network.into(), Outcome::Unknown)] {
        let ledger = Ledger::sqlite();
        let mut call = begin(&ledger, plan("").with_effect(Effect::SingleRequestWrite).deduplicated());
        attempt(&mut call).await;
        damage(&ledger);
        call.handle_failure(Instant::now(), failure, "lost");
        assert_eq!((outcome(&mut call).await, call.report().gave_up), (expected, Some(GaveUp::Unrecorded)));
        assert_eq!(matches!(call.refusal(), Some(Refusal::Unknown { .. })), expected == Outcome::Unknown);
    }
}

#[tokio::test]
async fn a_store_that_fails_during_a_check_does_not_turn_unknown_into_not_sent() {
    let ledger = Ledger::sqlite();
    Bank::default().lose_reply(&ledger.executor(), keyed()).await;
    let mut repeat = begin(&ledger, plan("")).with_verify();
    assert!(matches!(repeat.next_step().await, Step::Verify));
    damage(&ledger);
    repeat.handle_verdict(Instant::now(), None);
    assert_eq!(outcome(&mut repeat).await, Outcome::Unknown);
    assert!(matches!(repeat.refusal(), Some(Refusal::Unknown { .. })), "{:?}", repeat.refusal());
}

/// A target that never answers, and keeps any attempt that is left to finish without its caller.
struct Silent {
    is_ready: bool,
    left: Option<Straggler<Pending<()>>>,
}

impl Transport for Silent {
    type Output = ();
    type Exchange = Pending<()>;

    fn send(&mut self, _: Attempt, signals: Signals) -> Pending<()> {
        signals.send(if self.is_ready { Signal::Sent } else { Signal::Queued });
        pending()
    }

    fn read(&mut self, (): ()) -> Ended<()> {
        Ended::success(())
    }

    fn outlive(&mut self, straggler: Straggler<Pending<()>>) {
        self.left = Some(straggler);
    }
}

#[tokio::test]
async fn a_cancelled_write_is_left_to_finish_only_if_it_was_sent() {
    for is_ready in [false, true] {
        let ledger = Ledger::memory();
        let mut driver = Driver::new(begin(&ledger, plan("")), Silent { is_ready, left: None });
        assert!(driver.run().now_or_never().is_none());
        driver.cancel(Instant::now());
        assert_eq!(driver.transport().left.is_some(), is_ready);
        assert_eq!(ledger.store.pending().unwrap().len(), usize::from(is_ready));
    }
}

#[tokio::test]
async fn a_model_is_told_that_a_write_failed_even_if_its_error_was_not_kept() {
    let ledger = Ledger::memory();
    let mut call = begin(&ledger, plan(""));
    attempt(&mut call).await;
    call.handle_failure(Instant::now(), Kind::InvalidRequest.into(), "x".repeat(Receipt::MAX_RESULT + 1));
    outcome(&mut call).await;

    let mut repeat = begin(&ledger, plan(""));
    outcome(&mut repeat).await;
    assert_eq!(repeat.for_model(None), "Error: `charge` has already run and failed, and was not sent again.");
}
