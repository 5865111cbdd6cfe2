//! What the ledger adds to a write, against the two synced commits that it cannot do without.
//!
//! `cargo bench -p undaunted --bench ledger`. The files go under `target/`, since a temporary
//! directory may be in memory, where a sync costs nothing. Contestants take turns in short rounds,
//! so that a change in the disk's mood falls on all of them.

use std::path::Path;
use std::process::ExitCode;
use std::time::Instant;

use rusqlite::Connection;
use serde_json::json;
use undaunted::ledger::Write;
use undaunted::store::Store;
use undaunted::{Executor, Failure, Policy};

const WARM_UP: u32 = 3;
const ROUNDS: u32 = 21;
/// Enough that each of the ledger's rounds pays for a checkpoint.
const WRITES_IN_A_ROUND: u32 = 200;
const TARGET: f64 = 1.5;

type Contestant<'a> = Box<dyn FnMut(u32) + 'a>;

/// An insert and an update of one small row, each synced.
fn bare(path: &Path) -> Contestant<'static> {
    let connection = Connection::open(path).unwrap();
    let setup = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
                 CREATE TABLE writes (id INTEGER PRIMARY KEY, state TEXT)";
    connection.execute_batch(setup).unwrap();
    Box::new(move |number| {
        for statement in ["INSERT INTO writes VALUES (?1, 'running')", "UPDATE writes SET state = 'done' WHERE id = ?1"]
        {
            connection.prepare_cached(statement).unwrap().execute([number]).unwrap();
        }
    })
}

/// Whole calls through the executor, on a ledger that already holds `records` finished writes.
fn ledger(path: &Path, records: u32, has_key: bool) -> Contestant<'static> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let executor = Executor::new("charge", Policy::tool()).store(Store::open(path).unwrap());
    let charge = move |number: u32, has_key: bool| {
        let write = Write::new("charge", &json!({"order": number, "cents": 1999}));
        let write = if has_key { write.with_key(format!("order-{number}")) } else { write };
        runtime.block_on(executor.write(write).run(|_| async move { Ok::<_, Failure>(number) })).unwrap();
    };

    charge(u32::MAX, true);
    let connection = Connection::open(path).unwrap();
    connection.execute_batch("PRAGMA cache_size = -200000").unwrap();
    let copies = "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < ?1),
                       first AS MATERIALIZED (SELECT * FROM slots)
                  INSERT INTO slots SELECT lower(hex(randomblob(16))), unsettled, expires, records FROM first, n";
    assert_eq!(connection.execute(copies, [records]), Ok(records as usize - 1));
    connection.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    Box::new(move |number| charge(number, has_key))
}

fn main() -> ExitCode {
    let directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let file = |name: &str| directory.path().join(name);
    let mut contestants = [
        ("two bare synced commits", bare(&file("bare"))),
        ("explicit key, 1,000 records", ledger(&file("explicit"), 1000, true)),
        ("derived key, 1,000 records", ledger(&file("derived"), 1000, false)),
        ("explicit key, 1,000,000 records", ledger(&file("large"), 1_000_000, true)),
    ];

    // The first rounds grow each log to its working size, and are not counted.
    let rounds = (0..WARM_UP + ROUNDS).map(|round| {
        contestants.each_mut().map(|(_, write)| {
            let began = Instant::now();
            (round * WRITES_IN_A_ROUND..).take(WRITES_IN_A_ROUND as usize).for_each(write);
            began.elapsed().as_secs_f64() * 1e6 / f64::from(WRITES_IN_A_ROUND)
        })
    });
    let rounds = &rounds.collect::<Vec<_>>()[WARM_UP as usize..];
    let median = |measure: &dyn Fn(&[f64; 4]) -> f64| {
        let mut measures: Vec<_> = rounds.iter().map(measure).collect();
        measures.sort_by(f64::total_cmp);
        measures[measures.len() / 2]
    };

    for (index, (name, _)) in contestants.iter().enumerate() {
        println!("{name:<34}{:>8.0} µs a write", median(&|round| round[index]));
    }
    let ratios = [
        ("explicit key / bare", median(&|round| round[1] / round[0])),
        ("derived key / bare", median(&|round| round[2] / round[0])),
        ("1,000,000 / 1,000 records", median(&|round| round[3] / round[1])),
    ];
    for (name, ratio) in ratios {
        println!("{name:<34}{ratio:>8.2} × ({} {TARGET})", if ratio <= TARGET { "within" } else { "OVER" });
    }
    if ratios.iter().all(|(_, ratio)| *ratio <= TARGET) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
