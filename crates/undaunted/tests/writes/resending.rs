//! Within one call: when a failed write is sent again, and where.

use undaunted::recovery::GaveUp;
use undaunted::{Delivery, Effect, Executor, Failure, Kind, Outcome};

use crate::support::*;

fn refused_with_429() -> Failure {
    Failure::new(Kind::RateLimited).with_delivery(Delivery::Refused)
}

in_every_store! {
    async fn a_write_whose_reply_is_lost_is_neither_retried_nor_sent_to_a_fallback(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor().targets(["A", "B"]));
        let error = bank.lose_reply(&executor, keyed()).await;
        assert_eq!((error.report().outcome, error.report().gave_up), (Outcome::Unknown, Some(GaveUp::WriteInDoubt)));
        assert_eq!(error.cause().unwrap().kind, Kind::Network);

        let repeat = bank.pay(&executor, keyed()).await.unwrap_err();
        assert_eq!((repeat.report().outcome, repeat.report().attempt_count()), (Outcome::Unknown, 0));
        assert_eq!(repeat.refusal(), error.refusal());
        assert_eq!(bank.count(), 1);
    }

    async fn a_write_that_was_never_sent_or_was_refused_is_retried(ledger: Ledger) {
        let executor = ledger.following(plan("").with_effect(Effect::SingleRequestWrite));
        let bank = Bank::default();
        let answer = executor.write(keyed()).run_blocking(|attempt| match attempt.number() {
            1 => Err(Failure::new(Kind::Network).with_delivery(Delivery::NotSent)),
            2 => Err(refused_with_429()),
            _ => Ok(bank.charge(&attempt)),
        });
        assert_eq!((answer.unwrap().as_str(), bank.count()), ("receipt 1", 1));
    }

    async fn a_function_that_charges_and_then_meets_a_429_is_unknown(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        let call = executor.call().when(|_| true).write(derived());
        let error = call.run(bank.operation(false, |_| Err(refused_with_429()))).await.unwrap_err();
        assert!(error.is_unknown() && bank.pay(&executor, derived()).await.unwrap_err().is_unknown());
        assert_eq!(bank.count(), 1);
    }

    async fn a_write_known_to_have_failed_runs_when_it_is_repeated(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        for write in [keyed(), derived()] {
            let not_applied = |_| Err::<String, _>(Failure::new(Kind::Overloaded).not_applied());
            let error = executor.write(write.clone()).run_blocking(not_applied).unwrap_err();
            assert_eq!((error.report().outcome, error.report().attempt_count()), (Outcome::Failure, 3));
            assert_eq!((error.refusal(), ledger.store.pending().unwrap()), (None, vec![]));
            bank.pay(&executor, write).await.unwrap();
        }
        assert_eq!(bank.count(), 2);
    }

    async fn a_deduplicating_receiver_gets_every_resend_under_one_key_and_the_fallback_none(ledger: Ledger) {
        let executor = ledger.following(plan("timeout = '1ms'").with_targets(["A", "B"]).deduplicated());
        let bank = Bank::default();
        assert!(bank.pay_slowly(&executor, derived()).await.unwrap_err().is_unknown());
        let charges = bank.charges();
        assert_eq!(charges, vec![("A".to_owned(), charges[0].1.clone()); 3]);
    }

    async fn a_later_call_resends_an_unknown_write_to_a_deduplicating_receiver_under_its_key(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.following(plan("").deduplicated()));
        assert!(bank.lose_reply(&executor, derived()).await.is_unknown());
        let not_applied = |_| Err::<String, _>(Failure::new(Kind::Overloaded).not_applied());
        let refused = executor.write(derived()).run_blocking(not_applied).unwrap_err();
        assert!(refused.is_unknown(), "a later refusal does not clear the doubt");

        bank.pay(&executor, derived()).await.unwrap();
        bank.pay(&executor, derived()).await.unwrap();
        let charges = bank.charges();
        assert_eq!(charges[..4], vec![charges[0].clone(); 4]);
        assert_ne!(charges[4], charges[0], "a deliberate second write must not be deduplicated");
    }

    async fn no_rule_sends_a_call_around_an_unknown_write_to_its_fallback(ledger: Ledger) {
        let (bank, inner) = (Bank::default(), ledger.executor());
        let outer = Executor::from(plan("fall_back_on = ['other']").with_targets(["A", "B"]));
        let call = outer.call().rule(|_| Some(Kind::Overloaded.into())).when(|_| true);
        let charge = async |target| inner.write(derived().with_scope(target)).run(bank.operation(false, lost)).await;
        let error = call.run(|attempt| charge(attempt.target().name().to_owned())).await.unwrap_err();
        assert_eq!((error.report().outcome, error.report().attempt_count(), bank.count()), (Outcome::Unknown, 1, 1));
        assert!(error.for_model().contains("undaunted resolve"), "{}", error.for_model());
    }

    async fn a_write_that_panics_is_unknown(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        let (operation, spawned) = (bank.operation(false, |_| panic!("a bug")), executor.clone());
        let task = tokio::spawn(async move { spawned.write(keyed()).run(operation).await });
        assert!(task.await.unwrap_err().is_panic());
        assert!(bank.pay(&executor, keyed()).await.unwrap_err().is_unknown());
        assert_eq!(bank.count(), 1);
    }
}
