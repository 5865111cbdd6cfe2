//! A person settles what nothing else can.

use std::time::Duration;

use serde_json::json;
use undaunted::ledger::{Receipt, Resolution, Write};
use undaunted::store::StoreError;
use undaunted::{Decision, Failure, Kind};

use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);

in_every_store! {
    async fn an_unknown_write_is_listed_with_what_identifies_it(ledger: Ledger) {
        let error = Bank::default().lose_reply(&ledger.executor(), keyed()).await;
        let [write] = &ledger.elsewhere().pending().unwrap()[..] else { panic!("one write is pending") };
        assert_eq!((&write.id, &*write.operation, &*write.key), (&id(&error), "charge", "order-42"));
        assert_eq!((&*write.summary, write.still_running), (r#"{"order":42,"cents":1999}"#, false));

        let message = error.for_model();
        assert!(message.contains(&format!("`{} --happened`", ledger.store.resolve_command(&write.id))), "{message}");
        assert!(message.contains("must not be repeated") && !message.contains("try again"), "{message}");
    }

    async fn a_write_resolved_as_not_having_happened_runs_again(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        let id = id(&bank.lose_reply(&executor, keyed()).await);
        ledger.elsewhere().resolve(&id, Resolution::NotHappened).unwrap();
        assert_eq!(bank.pay(&executor, keyed()).await.unwrap(), "receipt 2");
        assert!(matches!(ledger.store.resolve(&id, Resolution::NotHappened), Err(StoreError::NotPending { .. })));
    }

    async fn a_write_resolved_as_having_happened_is_not_sent_again(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        for write in [keyed(), derived()] {
            let id = id(&bank.lose_reply(&executor, write.clone()).await);
            ledger.elsewhere().resolve(&id, Resolution::Happened(Receipt::without_result())).unwrap();
            assert_eq!(bank.pay(&executor, write).await.unwrap_err().receipt(), Some(&Receipt::without_result()));
        }
        assert_eq!((bank.count(), ledger.store.pending().unwrap()), (2, vec![]));
        executor.write(keyed()).run_blocking(|_| Err::<(), Failure>(Kind::Other.into())).unwrap();
    }

    async fn a_call_can_wait_for_a_person_in_another_process(ledger: Ledger) {
        let findings = [(Resolution::Happened(Receipt::new(r#""seen""#)), "seen"), (Resolution::NotHappened, "receipt 2")];
        for (resolution, expected) in findings {
            let (bank, executor, write) = (Bank::default(), ledger.executor(), derived().with_scope(expected));
            bank.lose_reply(&executor, write.clone()).await;
            let (ask, mut asked) = tokio::sync::mpsc::unbounded_channel();
            let call = executor.call().on_failure(|error| {
                ask.send(id(error)).unwrap();
                Decision::AwaitResolution(HOUR)
            });
            let person = async {
                let id = asked.recv().await.unwrap();
                ledger.store.flush();
                ledger.elsewhere().resolve(&id, resolution).unwrap();
            };
            let (answer, ()) = tokio::join!(call.write(write).run(bank.operation(false, Ok)), person);
            assert_eq!(answer.unwrap(), expected);
        }
    }

    async fn a_wait_for_a_person_ends_with_the_error(ledger: Ledger) {
        let (bank, executor, mut asked) = (Bank::default(), ledger.executor(), 0);
        let call = executor.call().on_failure(|_| {
            asked += 1;
            Decision::AwaitResolution(Duration::from_millis(5))
        });
        let error = call.write(keyed()).run(bank.operation(false, lost)).await.unwrap_err();
        assert!(error.is_unknown() && error.cause().is_some() && error.refusal().is_some());
        assert_eq!((asked, bank.count()), (1, 1));
    }

    async fn a_handlers_retry_is_its_word_that_the_write_did_not_happen(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        bank.lose_reply(&executor, derived()).await;
        let call = executor.call().on_failure_async(|_| async { Decision::Retry }).write(derived());
        assert_eq!(call.run(bank.operation(false, Ok)).await.unwrap(), "receipt 2");
        assert_eq!(ledger.store.pending().unwrap(), []);
    }

    async fn a_handlers_retry_joins_an_attempt_that_is_still_out(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.impatient());
        let call = executor.call().on_failure(|_| {
            bank.release();
            Decision::Retry
        });
        assert_eq!(call.write(derived()).run(bank.operation(true, Ok)).await.unwrap(), "receipt 1");
    }

    async fn a_write_that_is_settled_during_backoff_is_not_sent_again(ledger: Ledger) {
        let (executor, person) = (ledger.executor(), ledger.elsewhere());
        let error = executor.write(derived()).run_blocking(|attempt| {
            person.resolve(attempt.key().unwrap(), Resolution::Happened(Receipt::without_result())).unwrap();
            Charge::Err(Failure::new(Kind::Overloaded).not_applied())
        });
        let error = error.unwrap_err();
        assert_eq!((error.report().attempt_count(), error.receipt()), (1, Some(&Receipt::without_result())));
    }

    async fn a_handlers_own_value_leaves_the_write_unknown(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        let call = executor.call().on_failure(|error| Decision::Use(error.for_model())).write(keyed());
        assert!(call.run(bank.operation(false, lost)).await.unwrap().starts_with("Error: outcome unknown"));
        assert_eq!(ledger.store.pending().unwrap().len(), 1);
    }
}

#[tokio::test]
async fn a_check_on_a_pending_write_gets_its_exact_arguments_but_no_secret() {
    let short = json!({"order": 42});
    let long = json!({"order": 42, "reason": "x".repeat(200)});
    let secret = json!({"order": 42, "logins": [{"password": "hunter2"}]});
    for (arguments, kept) in [(&short, &short), (&long, &long), (&secret, &short)] {
        let ledger = Ledger::memory();
        let write = Write::new("charge", arguments).with_kept_arguments(arguments.as_object().unwrap(), &[]);
        Bank::default().lose_reply(&ledger.executor(), write).await;
        let pending = ledger.store.pending().unwrap().remove(0);
        assert_eq!(json!(pending.arguments.unwrap().values), *kept);
        assert!(!pending.summary.contains("hunter2"), "{}", pending.summary);
    }
}
