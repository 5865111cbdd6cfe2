//! Writes whose caller times out or cancels.

use std::pin::pin;
use std::time::Duration;

use futures_util::FutureExt;
use undaunted::ledger::{Refusal, Resolution};
use undaunted::store::StoreError;
use undaunted::{Failure, Kind};

use crate::support::*;

in_every_store! {
    async fn a_repeat_after_a_cancellation_gets_the_result_once(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        tokio::select! {
            _ = bank.pay_slowly(&executor, derived()) => panic!("the bank has not answered"),
            () = bank.first_charge() => {}
        }
        assert_eq!(bank.release_during(&ledger.store, bank.pay(&executor, derived())).await.unwrap(), "receipt 1");
        assert_eq!(bank.pay(&executor, derived()).await.unwrap(), "receipt 2");
    }

    async fn a_cancellation_at_any_step_leaves_the_repeat_with_exactly_one_effect(ledger: Ledger) {
        let executor = ledger.executor();
        for (polls, lets_store_finish) in (1..4).flat_map(|polls| [(polls, false), (polls, true)]) {
            let bank = Bank::default();
            let answered = {
                let mut call = pin!(bank.pay(&executor, derived()));
                (1..=polls).find_map(|poll| {
                    let answer = call.as_mut().now_or_never();
                    if poll < polls || lets_store_finish {
                        ledger.store.flush();
                    }
                    answer
                })
            };
            let answer = match answered {
                Some(answer) => answer,
                None => bank.pay(&executor, derived()).await,
            };
            assert_eq!((answer.unwrap().as_str(), bank.count()), ("receipt 1", 1), "after {polls} polls");
        }
    }

    async fn a_cancellation_during_backoff_leaves_nothing_unknown(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        let (retrying, mut is_retrying) = tokio::sync::watch::channel(false);
        let busy = Failure::new(Kind::RateLimited).not_applied().with_wait_hint(Duration::from_secs(25));
        let call = executor.call().on_retry(|_| _ = retrying.send_replace(true)).write(keyed());
        tokio::select! {
            _ = call.run(|_| std::future::ready(Err::<String, _>(busy.clone()))) => panic!("the wait is not over"),
            _ = is_retrying.changed() => {}
        }
        assert_eq!(bank.pay(&ledger.executor(), keyed()).await.unwrap(), "receipt 1");
    }

    async fn another_process_gets_the_late_result_of_a_write_that_timed_out(ledger: Ledger) {
        let (bank, store) = (Bank::default(), ledger.elsewhere());
        assert!(bank.pay_slowly(&ledger.impatient(), derived()).await.unwrap_err().is_unknown());
        let there = ledger.executor().store(store.clone());
        assert_eq!(bank.release_during(&store, bank.pay(&there, derived())).await.unwrap(), "receipt 1");
    }

    async fn a_write_that_is_still_running_is_pending_but_cannot_be_said_not_to_have_happened(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.impatient());
        bank.pay_slowly(&executor, keyed()).await.unwrap_err();
        let repeat = bank.pay(&executor, keyed()).await.unwrap_err();
        assert_eq!((repeat.refusal(), repeat.is_unknown()), (Some(&Refusal::StillRunning), true));

        let person = ledger.elsewhere();
        let [write] = &person.pending().unwrap()[..] else { panic!("one write is pending") };
        assert!(write.still_running);
        assert!(matches!(person.resolve(&write.id, Resolution::NotHappened), Err(StoreError::StillRunning { .. })));
    }

    async fn a_late_error_settles_the_write_only_if_it_is_definite(ledger: Ledger) {
        let errors = [
            (lost as fn(String) -> Charge, "outcome unknown"),
            (|_| Err(Kind::InvalidRequest.into()), "has already run"),
            (|_| Err(Failure::new(Kind::Overloaded).not_applied()), "receipt 2"),
        ];
        for (error, expected) in errors {
            let (bank, write) = (Bank::default(), derived().with_scope(expected));
            ledger.impatient().write(write.clone()).run(bank.operation(true, error)).await.unwrap_err();
            let repeat = bank.release_during(&ledger.store, bank.pay(&ledger.executor(), write)).await;
            let told = repeat.unwrap_or_else(|error| error.for_model());
            assert!(told.contains(expected), "{told}");
        }
    }
}
