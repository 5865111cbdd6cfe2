//! The user's check on a write whose outcome is unknown.

use undaunted::executor::Verdict;
use undaunted::{Attempt, Kind};

use crate::support::*;

fn found() -> Verdict<String> {
    Verdict::Happened("found".to_owned())
}

/// The first request is lost on its way to the bank.
fn lost_once(bank: &Bank) -> impl FnMut(Attempt) -> Charge {
    |attempt| if attempt.number() == 1 { Err(Kind::Network.into()) } else { Ok(bank.charge(&attempt)) }
}

in_every_store! {
    async fn a_write_that_verify_finds_gives_its_result(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        let call = executor.write(keyed()).verify(async |key| Verdict::Happened(format!("found {key}")));
        assert_eq!(call.run(bank.operation(false, lost)).await.unwrap(), "found order-42");
        assert_eq!(bank.pay(&executor, keyed()).await.unwrap(), "found order-42");
        assert_eq!(bank.count(), 1);
    }

    async fn a_write_that_verify_rules_out_is_retried(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        let call = executor.write(keyed()).verify_blocking(|_| Verdict::NotHappened);
        assert_eq!(call.run_blocking(lost_once(&bank)).unwrap(), "receipt 1");
    }

    async fn a_write_that_verify_cannot_tell_about_stays_unknown(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        for _ in 0..2 {
            let call = executor.write(keyed()).verify_blocking(|_| Verdict::CannotTell);
            assert!(call.run_blocking(lost_once(&bank)).unwrap_err().refusal().unwrap().unknown().is_some());
        }
        assert_eq!((bank.count(), ledger.store.pending().unwrap().len()), (0, 1));
    }

    async fn verify_decides_for_a_write_that_an_earlier_call_left_unknown(ledger: Ledger) {
        for (verdict, expected) in [(found(), "found"), (Verdict::NotHappened, "receipt 2")] {
            let (bank, executor, write) = (Bank::default(), ledger.executor(), derived().with_scope(expected));
            bank.lose_reply(&executor, write.clone()).await;
            let first_key = bank.charges()[0].1.clone();
            let call = executor.write(write).verify_blocking(|key| {
                assert_eq!(key, first_key);
                verdict.clone()
            });
            assert_eq!(call.run(bank.operation(false, Ok)).await.unwrap(), expected);
            assert_eq!(ledger.store.pending().unwrap(), []);
        }
    }

    async fn did_not_happen_is_not_believed_while_the_attempt_is_still_out(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.impatient());
        for _ in 0..2 {
            let call = executor.write(keyed()).verify_blocking(|_| Verdict::NotHappened);
            assert!(call.run(bank.operation(true, Ok)).await.unwrap_err().is_unknown());
        }
        assert_eq!(bank.count(), 1);
    }

    async fn verify_comes_before_a_resend_to_a_deduplicating_receiver(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.following(plan("").deduplicated()));
        bank.lose_reply(&executor, keyed()).await;
        let call = executor.write(keyed()).verify_blocking(|_| found());
        assert_eq!(call.run(bank.operation(false, Ok)).await.unwrap(), "found");
        assert_eq!(bank.count(), 3);
    }

    async fn a_verify_that_hangs_cannot_tell(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.impatient());
        let call = executor.write(keyed()).verify(|_| std::future::pending());
        assert!(call.run(bank.operation(false, lost)).await.unwrap_err().is_unknown());
    }
}
