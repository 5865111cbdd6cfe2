//! Ledgers written by past releases, which every later one must go on honouring.
//!
//! With `UNDAUNTED_NEW_FIXTURE` set to a path, the test first writes one there. Commit that beside
//! the others when the format changes, and never replace an old one.

use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use rusqlite::Connection;
use serde_json::json;
use tempfile::TempDir;
use undaunted::driver::WriteRecovery;
use undaunted::ledger::{Receipt, Refusal, Write};
use undaunted::recovery::{Recovery, Step};
use undaunted::store::Store;
use undaunted::{Failure, Kind};

use crate::support::*;

fn write(name: &str) -> Write {
    Write::new("charge", &json!({"name": name, "cents": 19.5, "items": [1.0, "é", null]})).with_scope("fixture")
}

fn with_key(name: &str) -> Write {
    write(name).with_key(name)
}

async fn make(path: &Path) {
    let store = Store::open(path).unwrap();
    let (bank, executor) = (Bank::default(), Ledger::memory().executor().store(store.clone()));
    bank.pay(&executor, with_key("done")).await.unwrap();
    bank.pay(&executor, write("replayed").with_call_id("call")).await.unwrap();
    bank.lose_reply(&executor, write("unknown")).await;
    for (name, failure) in [("declined", Kind::Auth.into()), ("failed", Failure::new(Kind::Auth).not_applied())] {
        executor.write(with_key(name)).run_blocking(|_| Charge::Err(failure.clone())).unwrap_err();
    }
    let call =
        |name| WriteRecovery::new(Recovery::new(executor.plan().clone(), Instant::now()), &store, with_key(name));
    let (mut suspended, mut running) = (call("suspended"), call("running"));
    assert!(matches!((suspended.next_step().await, running.next_step().await), (Step::Attempt(_), Step::Attempt(_))));
    suspended.handle_suspension(Instant::now(), "token");
    suspended.next_step().await;

    // A copy taken now is what a crash would leave.
    Connection::open(path).unwrap().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    std::fs::copy(path, std::env::var_os("UNDAUNTED_NEW_FIXTURE").unwrap()).unwrap();
}

/// Records expire, so only their times are brought up to date.
fn make_recent(path: &Path) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let update = "UPDATE slots SET expires = ?1 + 86400000,
                  records = json_replace(records, '$[0].changed', ?1, '$[0].state.running.seen', ?1)";
    assert_eq!(Connection::open(path).unwrap().execute(update, [now]), Ok(7));
}

fn copy_of_release_0_1(directory: &TempDir) -> PathBuf {
    let path = directory.path().join("ledger.db");
    std::fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/writes/fixtures/ledger-0.1.db"), &path).unwrap();
    make_recent(&path);
    path
}

#[tokio::test]
async fn a_file_from_release_0_1_is_still_honoured() {
    let directory = TempDir::new().unwrap();
    if std::env::var_os("UNDAUNTED_NEW_FIXTURE").is_some() {
        make(&directory.path().join("new.db")).await;
    }
    assert_honoured(&Store::open(copy_of_release_0_1(&directory)).unwrap()).await;
}

/// That release kept the same records in Redis as in a file, under these keys.
#[tokio::test]
async fn a_redis_ledger_from_release_0_1_is_still_honoured() {
    let Some(ledger) = Ledger::redis() else { return };
    let directory = TempDir::new().unwrap();
    let file = Connection::open(copy_of_release_0_1(&directory)).unwrap();
    // With no lock file to show that its runner is dead, a write is unknown only once its lease has run out.
    let a_minute_ago = "json_replace(records, '$[0].state.running.seen', expires - 86400000 - 60000)";
    let mut rows = file.prepare(&format!("SELECT slot, unsettled, expires, {a_minute_ago} FROM slots")).unwrap();
    let mut redis = ::redis::Client::open(&*ledger.location).unwrap().get_connection().unwrap();
    let mut commands = ::redis::pipe();
    commands.set("undaunted:{ledger}:format", 1);
    for row in rows.query_map([], |row| <(String, bool, i64, String)>::try_from(row)).unwrap() {
        let (slot, unsettled, expires, records) = row.unwrap();
        commands.set(format!("undaunted:{{ledger}}:slot:{slot}"), records);
        if unsettled {
            commands.zadd("undaunted:{ledger}:unsettled", slot, expires);
        }
    }
    commands.exec(&mut redis).unwrap();
    assert_honoured(&ledger.store).await;
}

async fn assert_honoured(store: &Store) {
    let (bank, executor) = (Bank::default(), Ledger::memory().executor().store(store.clone()));
    let refused = async |write| bank.pay(&executor, write).await.unwrap_err();

    assert_eq!(store.pending().unwrap().len(), 2);
    assert_eq!(bank.pay(&executor, with_key("done")).await.unwrap(), "receipt 1");
    assert_eq!(bank.pay(&executor, write("replayed").with_call_id("call")).await.unwrap(), "receipt 2");
    assert_eq!(refused(with_key("declined")).await.receipt(), Some(&Receipt::error("auth")));
    for unknown in [write("unknown"), with_key("running")] {
        assert!(matches!(refused(unknown).await.refusal(), Some(Refusal::Unknown { .. })));
    }
    assert!(matches!(refused(with_key("suspended")).await.refusal(), Some(Refusal::Suspended { .. })));
    assert_eq!(bank.count(), 0);

    bank.pay(&executor, with_key("failed")).await.unwrap();
    bank.pay(&executor, with_key("suspended").continuing("token")).await.unwrap();
    assert_eq!(bank.count(), 2);
}
