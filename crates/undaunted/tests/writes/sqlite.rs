//! What is particular to a file.

use std::fs;
use std::path::Path;

use futures_util::FutureExt;
use rusqlite::Connection;
use tempfile::TempDir;
use undaunted::ledger::Refusal;
use undaunted::store::Store;

use crate::support::*;

#[track_caller]
fn assert_refused_and_untouched(path: &Path, cause: &str) {
    let before = fs::read(path).unwrap();
    let error = Store::open(path).unwrap_err().to_string();
    assert!(error.contains(cause) && error.contains(path.to_str().unwrap()), "{error}");
    assert!(fs::read(path).unwrap() == before);
}

#[test]
fn a_newer_foreign_or_damaged_file_is_refused_and_left_as_it_was() {
    let directory = TempDir::new().unwrap();
    let [newer, foreign, text, cut] = ["newer", "foreign", "text", "cut"].map(|name| directory.path().join(name));

    drop(Store::open(&newer).unwrap());
    fs::write(&cut, &fs::read(&newer).unwrap()[..1000]).unwrap();
    assert_refused_and_untouched(&cut, "malformed");

    Connection::open(&newer).unwrap().pragma_update(None, "user_version", 2).unwrap();
    assert_refused_and_untouched(&newer, "a newer release");

    Connection::open(&foreign).unwrap().execute_batch("CREATE TABLE orders (id)").unwrap();
    assert_refused_and_untouched(&foreign, "some other SQLite database");

    fs::write(&text, "Dear diary,\n".repeat(100)).unwrap();
    assert_refused_and_untouched(&text, "not a database");
}

#[test]
fn a_place_that_cannot_hold_a_file_is_named_in_the_error() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let path = file.path().join("ledger.db");
    assert!(Store::open(&path).unwrap_err().to_string().contains(path.to_str().unwrap()));
}

#[tokio::test]
async fn a_store_that_cannot_be_opened_refuses_writes_until_it_is_mended() {
    let obstacle = tempfile::tempdir().unwrap();
    let path = obstacle.path().join("ledger.db");
    fs::create_dir(&path).unwrap();
    let (bank, executor) = (Bank::default(), Ledger::memory().executor().store(Store::lazy(&path).unwrap()));
    assert!(matches!(bank.pay(&executor, keyed()).await.unwrap_err().refusal(), Some(Refusal::Unrecorded { .. })));
    fs::remove_dir(&path).unwrap();
    assert_eq!(bank.pay(&executor, keyed()).await.unwrap(), "receipt 1");
}

#[cfg(unix)]
#[tokio::test]
async fn only_the_owner_can_read_a_ledger_and_it_holds_no_scope_or_secret() {
    use std::os::unix::fs::PermissionsExt;

    let directory = TempDir::new().unwrap();
    let state = directory.path().join("state");
    let executor = Ledger::memory().executor().store(Store::open(state.join("ledger.db")).unwrap());
    let write = undaunted::ledger::Write::new("log_in", &serde_json::json!({"password": "hunter2"}));
    Bank::default().lose_reply(&executor, write.with_scope("hunter2").with_call_id("hunter2")).await;

    for path in fs::read_dir(&state).unwrap().map(|entry| entry.unwrap().path()).chain([state.clone()]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
        assert!(path.is_dir() || !String::from_utf8_lossy(&fs::read(&path).unwrap()).contains("hunter2"), "{path:?}");
    }
}

#[test]
fn many_can_create_one_ledger_at_once() {
    let directory = TempDir::new().unwrap();
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(Store::open(directory.path().join("ledger.db")).unwrap().pending(), Ok(vec![])));
        }
    });
}

#[tokio::test]
async fn a_write_waits_for_its_record_without_blocking_the_runtime() {
    let (bank, ledger) = (Bank::default(), Ledger::sqlite());
    let rival = Connection::open(&ledger.location).unwrap();
    rival.execute_batch("BEGIN IMMEDIATE").unwrap();

    let executor = ledger.executor();
    let mut call = std::pin::pin!(bank.pay(&executor, keyed()));
    assert!(call.as_mut().now_or_never().is_none());
    assert_eq!(bank.count(), 0);
    rival.execute_batch("COMMIT").unwrap();
    assert_eq!(call.await.unwrap(), "receipt 1");
}

#[tokio::test]
async fn writes_queued_behind_a_locked_file_are_refused_without_each_waiting_for_it() {
    let (bank, ledger) = (Bank::default(), Ledger::sqlite());
    let rival = Connection::open(&ledger.location).unwrap();
    rival.execute_batch("BEGIN IMMEDIATE").unwrap();

    let executor = ledger.executor();
    let (first, second) = tokio::join!(biased; bank.pay(&executor, keyed()), bank.pay(&executor, derived()));
    assert!(first.unwrap_err().to_string().contains("locked"));
    assert!(second.unwrap_err().to_string().contains("not keeping up"));
    assert_eq!(bank.count(), 0);
}

#[tokio::test]
async fn a_damaged_record_stops_its_write() {
    let (bank, ledger) = (Bank::default(), Ledger::sqlite());
    bank.pay(&ledger.executor(), keyed()).await.unwrap();
    Connection::open(&ledger.location).unwrap().execute("UPDATE slots SET records = '[{'", []).unwrap();
    let error = bank.pay(&ledger.executor(), keyed()).await.unwrap_err();
    assert!(matches!(error.refusal(), Some(Refusal::Unrecorded { cause, .. }) if cause.contains("damaged")), "{error}");
    assert_eq!(bank.count(), 1);
}

#[tokio::test]
async fn expired_records_are_cleared_as_new_ones_are_made() {
    let (bank, ledger) = (Bank::default(), Ledger::sqlite());
    bank.pay(&ledger.executor(), keyed()).await.unwrap();
    let connection = Connection::open(&ledger.location).unwrap();
    let expired = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
                   INSERT INTO slots SELECT i, i % 2, 1000, '[]' FROM n";
    connection.execute(expired, []).unwrap();

    bank.pay(&ledger.executor().store(ledger.elsewhere()), derived()).await.unwrap();
    assert_eq!(connection.query_row("SELECT count(*) FROM slots", [], |row| row.get(0)), Ok(1));
}
