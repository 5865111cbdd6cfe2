//! Writes that take minutes.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_model_that_repeats_a_slow_write_under_a_new_call_id_gets_its_result_when_it_ends() {
    let (bank, executor, began) = (Bank::default(), Ledger::memory().executor(), Instant::now());
    let slow = |attempt| {
        let receipt = bank.charge(&attempt);
        async {
            sleep(Duration::from_secs(90)).await;
            Charge::Ok(receipt)
        }
    };
    assert!(executor.write(derived().with_call_id("1")).run(slow).await.unwrap_err().is_unknown());
    assert_eq!(began.elapsed().as_secs(), 60);

    sleep(Duration::from_secs(5)).await;
    assert_eq!(executor.write(derived().with_call_id("2")).run(slow).await.unwrap(), "receipt 1");
    assert_eq!((began.elapsed().as_secs(), bank.count()), (90, 1));
}

#[tokio::test(start_paused = true)]
async fn an_attempt_that_never_ends_is_stopped_after_its_grace() {
    let (bank, ledger) = (Bank::default(), Ledger::memory());
    bank.pay_slowly(&ledger.executor(), keyed()).await.unwrap_err();
    sleep(Duration::from_secs(599)).await;
    assert!(ledger.store.pending().unwrap()[0].still_running);
    sleep(Duration::from_secs(2)).await;
    assert!(!ledger.store.pending().unwrap()[0].still_running);
}
