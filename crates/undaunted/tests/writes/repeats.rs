//! Across calls: which of them are the same write, and what they get.

use serde_json::json;
use undaunted::driver::WriteRecovery;
use undaunted::ledger::{Receipt, Refusal, Write};
use undaunted::recovery::{Recovery, Step};
use undaunted::{Kind, Outcome};

use crate::support::*;

fn call(ledger: &Ledger, write: Write) -> WriteRecovery {
    WriteRecovery::new(Recovery::new(plan("").into(), std::time::Instant::now()), &ledger.store, write)
}

/// Runs one attempt, which `end` ends.
async fn run(mut call: WriteRecovery, end: impl FnOnce(&mut WriteRecovery, std::time::Instant)) -> WriteRecovery {
    assert!(matches!(call.next_step().await, Step::Attempt(_)));
    end(&mut call, std::time::Instant::now());
    assert!(matches!(call.next_step().await, Step::Finish(Outcome::Success)));
    call
}

in_every_store! {
    async fn the_same_explicit_key_joins_a_running_write_and_both_callers_get_its_result(ledger: Ledger) {
        let (bank, here) = (Bank::default(), ledger.executor());
        let store = ledger.elsewhere();
        let there = ledger.executor().store(store.clone());
        let (first, second) = tokio::join!(bank.pay_slowly(&here, keyed()), async {
            bank.first_charge().await;
            bank.release_during(&store, bank.pay(&there, keyed())).await
        });
        assert_eq!([first.unwrap(), second.unwrap()], ["receipt 1"; 2]);
        assert_eq!(bank.charges(), [("charge".to_owned(), "order-42".to_owned())]);
    }

    async fn a_crowd_with_one_explicit_key_causes_one_effect(ledger: Ledger) {
        let bank = Bank::default();
        let executors: Vec<_> = (0..8).map(|_| ledger.executor().store(ledger.elsewhere())).collect();
        let calls = executors.iter().cycle().take(40).map(|executor| bank.pay(executor, keyed()));
        for answer in futures_util::future::join_all(calls).await {
            assert_eq!(answer.unwrap(), "receipt 1");
        }
    }

    async fn the_same_explicit_key_with_other_arguments_is_a_conflict(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        bank.pay(&executor, keyed()).await.unwrap();
        let other = Write::new("charge", &json!({"order": 42, "cents": 1})).with_key("order-42");
        let error = bank.pay(&executor, other).await.unwrap_err();
        assert_eq!((error.refusal(), error.is_unknown(), bank.count()), (Some(&Refusal::Conflict), false, 1));
    }

    async fn the_same_arguments_in_another_scope_are_independent(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        for write in [derived(), keyed()] {
            bank.lose_reply(&executor, write.clone().with_scope("ann")).await;
            bank.pay(&executor, write.with_scope("bob")).await.unwrap();
        }
        assert_eq!(bank.count(), 4);
    }

    async fn the_same_derived_key_runs_again_after_a_delivered_success(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        assert_eq!(bank.pay(&executor, derived()).await.unwrap(), "receipt 1");
        assert_eq!(bank.pay(&executor.store(ledger.elsewhere()), derived()).await.unwrap(), "receipt 2");
    }

    async fn the_same_derived_key_is_a_new_write_while_the_first_caller_still_waits(ledger: Ledger) {
        let (bank, here) = (Bank::default(), ledger.executor());
        let (first, second) = tokio::join!(bank.pay_slowly(&here, derived()), async {
            bank.first_charge().await;
            let second = bank.pay(&ledger.executor().store(ledger.elsewhere()), derived()).await;
            bank.release();
            second
        });
        assert_eq!([first.unwrap(), second.unwrap()], ["receipt 1", "receipt 2"]);
    }

    async fn a_call_replayed_from_a_checkpoint_gets_its_result(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        for (call, receipt) in [("call-1", "receipt 1"), ("call-2", "receipt 2"), ("call-1", "receipt 1")] {
            assert_eq!(bank.pay(&executor, derived().with_call_id(call)).await.unwrap(), receipt);
        }
    }

    async fn a_definite_error_is_a_result(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        let declined = bank.operation(false, |_| Err(Kind::InvalidRequest.into()));
        assert_eq!(executor.write(keyed()).run(declined).await.unwrap_err().report().outcome, Outcome::Failure);
        let repeat = bank.pay(&executor, keyed()).await.unwrap_err();
        assert_eq!(repeat.receipt(), Some(&Receipt::error("invalid_request")));
        assert!(repeat.report().replayed && repeat.for_model().contains("invalid_request"));
        assert_eq!(bank.count(), 1);
    }

    async fn a_result_too_large_to_store_reaches_its_caller_and_marks_the_write_as_done(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        let large = bank.operation(false, |_| Ok("x".repeat(Receipt::MAX_RESULT)));
        assert_eq!(executor.write(keyed()).run(large).await.unwrap().len(), Receipt::MAX_RESULT);
        let repeat = bank.pay(&executor, keyed()).await.unwrap_err();
        assert_eq!((repeat.receipt(), bank.count()), (Some(&Receipt::without_result()), 1));
        assert!(repeat.to_string().contains("already taken effect"), "{repeat}");
    }

    async fn a_suspended_write_is_re_entered_only_by_its_continuation(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        run(call(&ledger, keyed()), |call, now| call.handle_suspension(now, "state-1")).await;
        assert_eq!(ledger.store.pending().unwrap(), []);
        let stranger = bank.pay(&executor, keyed()).await.unwrap_err();
        assert!(matches!(stranger.refusal(), Some(Refusal::Suspended { .. })), "{stranger}");
        for _ in 0..2 {
            assert_eq!(bank.pay(&executor, keyed().continuing("state-1")).await.unwrap(), "receipt 1");
        }
    }

    async fn a_result_that_could_not_be_passed_on_goes_to_the_repeat(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        let paid = |call: &mut WriteRecovery, now| call.handle_success(now, Receipt::new(r#""paid""#));
        run(call(&ledger, derived()), paid).await.undeliver();
        assert_eq!(bank.pay(&executor, derived()).await.unwrap(), "paid");
        assert_eq!(bank.pay(&executor, derived()).await.unwrap(), "receipt 1");
    }
}
