//! What the ledger adds to a write, against the two synced commits that it cannot do without.
//!
//! `cargo bench -p undaunted --bench ledger`. The files go under `target/`, since a temporary
//! directory may be in memory, where a sync costs nothing. Contestants take turns in short rounds,
//! so that a change in the disk's mood falls on all of them.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rusqlite::Connection;
use serde_json::json;
use tokio::runtime::Runtime;
use undaunted::ledger::Write;
use undaunted::store::Store;
use undaunted::{Executor, Failure, Policy};

const WARM_UP: u32 = 3;
const ROUNDS: u32 = 15;
/// Enough that each of the ledger's rounds pays for a checkpoint.
const WRITES_IN_A_ROUND: u32 = 200;

type Contestant<'a> = Box<dyn FnMut(u32) + 'a>;

/// An insert and an update of one small row, each synced. Under a runtime, each is kept off its thread.
fn bare<'a>(path: &Path, runtime: Option<&'a Runtime>) -> Contestant<'a> {
    let connection = Connection::open(path).unwrap();
    let setup = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
                 CREATE TABLE writes (id INTEGER PRIMARY KEY, state TEXT)";
    connection.execute_batch(setup).unwrap();
    let connection = Arc::new(Mutex::new(connection));
    Box::new(move |number| {
        for sql in ["INSERT INTO writes VALUES (?1, 'running')", "UPDATE writes SET state = 'done' WHERE id = ?1"] {
            let connection = Arc::clone(&connection);
            let commit = move || connection.lock().unwrap().prepare_cached(sql).unwrap().execute([number]).unwrap();
            match runtime {
                Some(runtime) => runtime.block_on(runtime.spawn_blocking(commit)).unwrap(),
                None => commit(),
            };
        }
    })
}

fn derived(number: u32) -> Write {
    Write::new("charge", &json!({"order": number, "cents": 1999}))
}

fn explicit(number: u32) -> Write {
    derived(number).with_key(format!("order-{number}"))
}

/// Whole calls through the executor, on a ledger that already holds `records` finished writes.
fn ledger<'a>(path: &Path, records: u32, write: fn(u32) -> Write, runtime: Option<&'a Runtime>) -> Contestant<'a> {
    let executor = Executor::new("charge", Policy::tool()).store(Store::open(path).unwrap());
    executor.write(explicit(u32::MAX)).run_blocking(|_| Ok::<_, Failure>(0)).unwrap();
    let connection = Connection::open(path).unwrap();
    connection.execute_batch("PRAGMA cache_size = -200000").unwrap();
    let copies = "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < ?1),
                       first AS MATERIALIZED (SELECT * FROM slots)
                  INSERT INTO slots SELECT lower(hex(randomblob(16))), unsettled, expires, records FROM first, n";
    assert_eq!(connection.execute(copies, [records]), Ok(records as usize - 1));
    connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();

    Box::new(move |number| {
        let call = executor.write::<_, Failure, _>(write(number));
        let answer = match runtime {
            Some(runtime) => runtime.block_on(call.run(|_| async move { Ok(number) })),
            None => call.run_blocking(|_| Ok(number)),
        };
        assert_eq!(answer.unwrap(), number);
    })
}

fn median(measures: impl Iterator<Item = f64>) -> f64 {
    let mut measures: Vec<_> = measures.collect();
    measures.sort_by(f64::total_cmp);
    measures[measures.len() / 2]
}

fn main() {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let file = |number: u8| directory.path().join(number.to_string());
    let tokio = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    // Each is also compared with the contestant at the given index.
    let mut contestants = [
        ("blocking: two bare commits", 0, bare(&file(0), None)),
        ("blocking: explicit key", 0, ledger(&file(1), 1000, explicit, None)),
        ("blocking: derived key", 0, ledger(&file(2), 1000, derived, None)),
        ("blocking: explicit key, 1,000,000 records", 1, ledger(&file(3), 1_000_000, explicit, None)),
        ("async: two bare commits in spawn_blocking", 4, bare(&file(4), Some(&tokio))),
        ("async: explicit key", 4, ledger(&file(5), 1000, explicit, Some(&tokio))),
        ("async: derived key", 4, ledger(&file(6), 1000, derived, Some(&tokio))),
    ];

    let rounds = (0..WARM_UP + ROUNDS).map(|round| {
        contestants.each_mut().map(|(_, _, write)| {
            let began = Instant::now();
            (round * WRITES_IN_A_ROUND..).take(WRITES_IN_A_ROUND as usize).for_each(write);
            began.elapsed().as_secs_f64() * 1e6 / f64::from(WRITES_IN_A_ROUND)
        })
    });
    // The first rounds grow each log to its working size.
    let rounds = &rounds.collect::<Vec<_>>()[WARM_UP as usize..];

    println!("{:<44}{:>10}{:>8}{:>8}  peer", "", "µs a write", "× bare", "× peer");
    for (index, &(name, peer, _)) in contestants.iter().enumerate() {
        let time = median(rounds.iter().map(|round| round[index]));
        let [to_bare, to_peer] = [0, peer].map(|other| median(rounds.iter().map(|round| round[index] / round[other])));
        println!("{name:<44}{time:>10.0}{to_bare:>8.2}{to_peer:>8.2}  {}", contestants[peer].0);
    }
}
