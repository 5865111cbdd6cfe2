//! What the stores themselves drop, and when.

use std::time::{Duration, SystemTime};

use ::redis::Commands;
use rusqlite::Connection;
use undaunted::ledger::{HistoryFilter, Receipt};

use crate::support::*;

const HISTORY: &str = "undaunted:{ledger}:history";

/// Makes a conversation's call whose result lasts a moment, and then a write from a new process, which sweeps.
async fn outlast_a_result(ledger: &Ledger) {
    const KEPT: Duration = Duration::from_millis(50);
    let (bank, call) = (Bank::default(), derived().with_call_id("1").with_keep_for(KEPT));
    bank.pay(&ledger.executor(), call).await.unwrap();
    tokio::time::sleep(2 * KEPT).await;
    bank.pay(&ledger.executor().store(ledger.elsewhere()), keyed()).await.unwrap();
}

async fn assert_still_done(ledger: &Ledger) {
    let replay = Bank::default().pay(&ledger.executor(), derived().with_call_id("1")).await;
    assert_eq!(replay.unwrap_err().receipt(), Some(&Receipt::without_result()));
    assert_eq!(ledger.store.history(&HistoryFilter::default()).unwrap().len(), 2);
}

fn now() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

#[tokio::test]
async fn a_file_drops_a_lapsed_result_and_the_oldest_history_but_not_the_call() {
    let ledger = Ledger::sqlite();
    let file = Connection::open(&ledger.location).unwrap();
    let fill = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50100)
                INSERT INTO history SELECT iif(i <= 200, 0, ?1), i FROM n";
    file.execute(fill, [now()]).unwrap();
    outlast_a_result(&ledger).await;
    let ask = |sql| file.query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap();
    assert_eq!(ask("SELECT count(*) FROM slots WHERE records LIKE '%receipt 1%'"), 0);
    assert_eq!(ask("SELECT count(*) FROM history WHERE added = 0 OR line LIKE '%receipt%'"), 0);
    assert_still_done(&ledger).await;

    file.execute(fill.replace("i <= 200", "0").as_str(), [now()]).unwrap();
    Bank::default().pay(&ledger.executor().store(ledger.elsewhere()), keyed()).await.unwrap();
    assert_eq!(ask("SELECT count(*) FROM history"), 50_000);
}

#[tokio::test]
async fn redis_drops_a_lapsed_result_and_the_oldest_history_but_not_the_call() {
    let Some(ledger) = Ledger::redis() else { return };
    let mut redis = ::redis::Client::open(&*ledger.location).unwrap().get_connection().unwrap();
    let fill = "for i = 1, 50100 do redis.call('ZADD', KEYS[1], ARGV[1], i) end";
    ::redis::Script::new(fill).key(HISTORY).arg(now() - 1000).invoke::<()>(&mut redis).unwrap();
    outlast_a_result(&ledger).await;
    let mut days_left = Vec::new();
    for key in redis.keys::<_, Vec<String>>("undaunted:{ledger}:slot:*").unwrap() {
        assert!(!redis.get::<_, String>(&key).unwrap().contains("receipt 1"));
        days_left.push((redis.ttl::<_, i64>(&key).unwrap() + 600) / 86400);
    }
    days_left.sort_unstable();
    assert_eq!((days_left, redis.zcard(HISTORY).unwrap()), (vec![1, 90], 50_001));
    assert_still_done(&ledger).await;
}

in_every_store! {
    async fn a_repeat_that_was_made_within_the_hold_is_refused_after_it(ledger: Ledger) {
        let hold = Duration::from_millis(20);
        let (bank, executor, write) = (Bank::default(), ledger.executor(), derived().with_unknown_hold(hold));
        let made = SystemTime::now();
        bank.lose_reply(&executor, write.clone()).await;
        tokio::time::sleep(2 * hold).await;
        assert!(bank.pay(&executor, write.clone().made_at(made)).await.unwrap_err().is_unknown());
        assert_eq!(bank.pay(&executor, write).await.unwrap(), "receipt 2");
    }
}
