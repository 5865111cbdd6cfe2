//! One effect is one pending entry, however many layers protect it.

use serde_json::json;
use undaunted::ledger::{Attribution, Receipt, Resolution, Write};
use undaunted::store::Store;

use crate::support::*;

fn pending(store: &Store) -> Vec<String> {
    let mut ids: Vec<_> = store.pending().unwrap().into_iter().map(|write| write.id).collect();
    ids.sort();
    ids
}

fn step(number: u32) -> Write {
    Write::new("step", &json!(number))
}

in_every_store! {
    async fn a_write_made_by_another_writes_attempt_is_inside_it(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        let outer = executor.write(step(1)).run(|_| {
            let (bank, executor) = (bank.clone(), executor.clone());
            async move { Answer::Err(bank.lose_reply(&executor, keyed()).await) }
        });
        outer.await.unwrap_err();
        let inner = |_| executor.write(derived()).run_blocking(|_| lost(String::new()));
        executor.write(step(2)).run_blocking(inner).unwrap_err();
        let listed = ledger.store.pending().unwrap();
        let listed: Vec<_> = listed.iter().map(|write| (&*write.operation, write.includes.len())).collect();
        assert_eq!(listed, [("step", 1); 2]);
    }

    async fn the_id_of_any_layer_settles_them_all_and_they_are_reopened_together(ledger: Ledger) {
        let (bank, executor, store) = (Bank::default(), ledger.executor(), ledger.elsewhere());
        let outer = id(&bank.lose_reply(&executor, derived().with_scope("outer")).await);
        let middle = id(&bank.lose_reply(&executor, derived().within(&outer)).await);
        let inner = id(&bank.lose_reply(&executor, keyed().within(&middle)).await);
        assert_eq!(pending(&store), [&*outer]);

        assert_eq!(store.resolve(&inner, Resolution::Happened(Receipt::without_result())).unwrap().id, outer);
        assert!(pending(&store).is_empty());
        assert_eq!(store.reopen(&outer, &Attribution::default()).unwrap().includes.len(), 2);
        assert!(bank.pay(&executor, keyed()).await.unwrap_err().is_unknown());

        store.resolve(&outer, Resolution::NotHappened).unwrap();
        assert_eq!(bank.pay(&executor, keyed()).await.unwrap(), "receipt 4");
    }

    async fn a_finding_about_one_step_does_not_settle_the_write_around_it(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        let outer = id(&bank.lose_reply(&executor, step(0)).await);
        let inner = id(&bank.lose_reply(&executor, keyed().within(&outer)).await);
        assert_eq!(ledger.store.resolve(&inner, Resolution::NotHappened).unwrap().id, inner);
        assert_eq!(pending(&ledger.store), [outer]);
    }

    async fn two_effects_inside_one_write_are_two_entries(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        let outer = id(&bank.lose_reply(&executor, step(0)).await);
        let mut inner = Vec::new();
        for number in 1..=2 {
            inner.push(id(&bank.lose_reply(&executor, step(number).within(&outer)).await));
        }
        inner.sort();
        assert_eq!(pending(&ledger.store), inner);
        ledger.store.resolve(&inner[0], Resolution::NotHappened).unwrap();
        assert_eq!(pending(&ledger.store), [outer]);
    }

    async fn a_relayed_write_is_one_with_its_clients_record_and_with_no_other(ledger: Ledger) {
        let (bank, executor) = (Bank::default(), ledger.executor());
        bank.lose_reply(&executor, keyed()).await;
        bank.lose_reply(&executor, step(1).with_key("order-42").relayed()).await;
        bank.lose_reply(&executor, step(2)).await;
        bank.lose_reply(&executor, step(2).with_scope("wrapper").relayed()).await;
        assert_eq!(pending(&ledger.store).len(), 2);

        bank.lose_reply(&executor, step(3).with_key("order-43").relayed()).await;
        bank.lose_reply(&executor, Write::new("email", &json!(42)).with_key("order-42")).await;
        assert!(pending(&ledger.store).len() >= 4);
    }
}
