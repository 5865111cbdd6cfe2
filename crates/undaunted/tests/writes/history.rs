//! What ran, how it ended, who settled it, and taking a settlement back.

use std::time::{Duration, SystemTime};

use serde_json::json;
use undaunted::ledger::{Attribution, Finding, HistoryFilter, Receipt, Refusal, Resolution, Write, WriteState};
use undaunted::store::{Store, StoreError};
use undaunted::{Failure, Kind};

use crate::support::*;

fn states(store: &Store) -> Vec<WriteState> {
    let mut states: Vec<_> =
        store.history(&HistoryFilter::default()).unwrap().iter().map(|entry| entry.state).collect();
    states.sort_by_key(ToString::to_string);
    states
}

in_every_store! {
    async fn each_run_is_listed_once_however_it_ended(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        for write in [derived(), derived(), keyed(), keyed()] {
            bank.pay(&executor, write).await.unwrap();
        }
        for failure in [Kind::Auth.into(), Failure::new(Kind::Auth).not_applied(), Kind::Network.into()] {
            executor.write(derived()).run_blocking(|_| Charge::Err(Failure::clone(&failure))).unwrap_err();
        }
        use WriteState::{Done, Error, Failed, Unknown};
        assert_eq!(states(&ledger.elsewhere()), [Done, Done, Done, Error, Failed, Unknown]);
    }

    async fn a_settlement_stays_in_the_history_after_the_write_has_run_again(ledger: Ledger) {
        let (bank, executor, store) = (Bank::default(), ledger.executor(), ledger.elsewhere());
        let id = id(&bank.lose_reply(&executor, keyed().with_label("thread", "7")).await);
        store.resolve_as(&id, Resolution::NotHappened, &Attribution::new("ann").with_note("asked the bank")).unwrap();
        bank.pay(&executor, keyed()).await.unwrap();

        let [first, second] = &store.history(&HistoryFilter::default()).unwrap()[..] else { panic!("it ran twice") };
        let [settlement] = &first.settlements[..] else { panic!("it was settled once") };
        assert_eq!((settlement.finding, &*settlement.by), (Finding::NotHappened, "ann"));
        assert_eq!((settlement.note.as_deref(), &*first.labels["thread"]), (Some("asked the bank"), "7"));
        assert_eq!((&second.id, second.state), (&id, WriteState::Done));
        assert!(matches!(store.reopen(&id, &Attribution::default()), Err(StoreError::CannotReopen { .. })));
    }

    async fn settling_twice_is_told_from_an_unknown_id(ledger: Ledger) {
        let id = id(&Bank::default().lose_reply(&ledger.executor(), derived()).await);
        let settle = |id| ledger.elsewhere().resolve_as(id, Resolution::NotHappened, &Attribution::new("ann"));
        settle(&id).unwrap();
        let again = settle(&id).unwrap_err();
        assert!(matches!(again, StoreError::NotPending { settled: Some(_), .. }));
        assert!(again.to_string().contains("already settled as not happened by ann"), "{again}");
        assert!(matches!(settle("mistyped"), Err(StoreError::NotPending { settled: None, .. })));
    }

    async fn a_reopened_write_is_in_doubt_again_even_once_its_record_has_expired(ledger: Ledger) {
        let (bank, executor, store) = (Bank::default(), ledger.executor(), ledger.elsewhere());
        let happened = Resolution::Happened(Receipt::without_result());
        let brief = keyed().with_scope("brief").with_keep_for(Duration::ZERO);
        for (write, resolution) in [(derived(), Resolution::NotHappened), (keyed(), happened.clone()), (brief, happened)] {
            let id = id(&bank.lose_reply(&executor, write.clone()).await);
            store.resolve(&id, resolution).unwrap();
            store.reopen(&id, &Attribution::default()).unwrap();
            assert!(store.pending().unwrap().iter().any(|write| write.id == id));
            assert!(bank.pay(&executor, write).await.unwrap_err().is_unknown());
            assert!(matches!(store.reopen(&id, &Attribution::default()), Err(StoreError::CannotReopen { .. })));
        }
        assert_eq!((bank.count(), states(&store)), (3, vec![WriteState::Unknown; 3]));
    }

    async fn a_reworded_repeat_is_told_of_the_doubt_and_is_not_verified(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        let id = id(&bank.lose_reply(&executor, keyed()).await);
        let reworded = executor.write(Write::new("charge", &json!({"cents": 2000})).with_key("order-42"));
        let reworded = reworded.verify(|_| async { undaunted::executor::Verdict::NotHappened });
        let error = reworded.run(bank.operation(false, Ok)).await.unwrap_err();
        let Some(refusal @ Refusal::Reworded { write, .. }) = error.refusal() else { panic!("{error}") };
        assert_eq!((&write.id, bank.count()), (&id, 1));

        let told = refusal.for_model(Some(&format!("a tool inside failed: {refusal}")));
        assert!(told.contains("in doubt") && !told.contains("new key") && !told.contains("undaunted resolve"), "{told}");
    }
}

#[tokio::test]
async fn each_part_of_a_filter_narrows_the_history() {
    let (bank, ledger) = (Bank::default(), Ledger::memory());
    let lost = id(&bank.lose_reply(&ledger.executor(), keyed().with_label("thread", "7")).await);
    ledger.store.resolve_as(&lost, Resolution::NotHappened, &Attribution::new("ann")).unwrap();
    bank.pay(&ledger.executor(), Write::new("refund", &json!(1)).with_label("thread", "8")).await.unwrap();
    let found = |narrow: fn(&mut HistoryFilter)| {
        let mut filter = HistoryFilter::default();
        narrow(&mut filter);
        Vec::from_iter(ledger.store.history(&filter).unwrap().into_iter().map(|entry| entry.operation))
    };
    assert_eq!(found(|filter| filter.key = Some("order-42".into())), ["charge"]);
    assert_eq!(found(|filter| filter.states = vec![WriteState::Done]), ["refund"]);
    assert_eq!(found(|filter| filter.labels = [("thread".into(), "8".into())].into()), ["refund"]);
    assert_eq!(found(|filter| filter.settled_by = Some("ann".into())), ["charge"]);
    assert!(found(|filter| filter.since = Some(SystemTime::now() + Duration::from_hours(1))).is_empty());
}
