//! Real processes, killed with SIGKILL around their writes.
//!
//! `UNDAUNTED_CRASH_KILLS` (200) and `UNDAUNTED_CRASH_SEED` (1) make it longer or different.

mod worker;

use std::collections::BTreeSet;
use std::time::Duration;

use self::worker::{Orders, effects, work_if_ordered, write};
use crate::support::*;

const RACERS: u64 = 4;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

fn this_test() -> String {
    std::thread::current().name().unwrap().to_owned()
}

fn kill_racers(ledger: &Ledger) {
    let (kills, seed) = (setting("UNDAUNTED_CRASH_KILLS", 200), setting("UNDAUNTED_CRASH_SEED", 1));
    let (directory, test, mut random) = (tempfile::tempdir().unwrap(), &this_test(), fastrand::Rng::with_seed(seed));
    let log = directory.path().join("effects");
    for _ in 0..kills.div_ceil(RACERS) {
        // Each round goes back over what the last one left in pieces.
        let first = effects(&log).into_iter().max().unwrap_or(0).saturating_sub(2).max(1);
        std::thread::scope(|scope| {
            for _ in 0..RACERS {
                let (store, effects) = (ledger.location.clone(), log.clone());
                let orders = Orders { store, effects, first, point: random.u32(..12), stops: random.bool() };
                let delay = Duration::from_micros(random.u64(..3000));
                scope.spawn(move || orders.run_and_kill(test, delay));
            }
        });
    }

    let effects = effects(&log);
    let distinct = BTreeSet::from_iter(&effects);
    assert_eq!(effects.len(), distinct.len(), "an effect happened twice: {effects:?}");

    let (executor, mut unknown) = (ledger.executor(), Vec::new());
    for &number in &effects {
        match executor.write(write(number)).run_blocking(|_| -> Charge { panic!("write {number} was sent again") }) {
            Ok(result) => assert_eq!(result, "paid"),
            Err(error) => unknown.push(error.refusal().and_then(|refusal| refusal.unknown()).unwrap().id.clone()),
        }
    }
    let pending = ledger.store.pending().unwrap();
    assert!(unknown.iter().all(|id| pending.iter().any(|write| write.id == *id)));
    println!("{kills} kills: {} effects, of which {} are listed as unknown", effects.len(), unknown.len());
    assert!(!unknown.is_empty() && unknown.len() < effects.len(), "the kills missed the writes, or hit them all");
}

fn kill_after_the_effect(ledger: &Ledger) {
    let directory = tempfile::tempdir().unwrap();
    let log = directory.path().join("effects");
    let orders = Orders { store: ledger.location.clone(), effects: log.clone(), first: 0, point: 2, stops: true };
    orders.run_and_kill(&this_test(), Duration::ZERO);

    let repeat = ledger.executor().write(derived()).run_blocking(|_| -> Charge { panic!("it was sent again") });
    assert!(repeat.unwrap_err().refusal().unwrap().unknown().is_some());
    assert_eq!((effects(&log), ledger.store.pending().unwrap().len()), (vec![0], 1));
}

#[test]
fn killed_racers_repeat_no_effect_and_lose_none_in_sqlite() {
    work_if_ordered();
    kill_racers(&Ledger::sqlite());
}

#[test]
fn killed_racers_repeat_no_effect_and_lose_none_in_redis() {
    work_if_ordered();
    Ledger::redis().inspect(kill_racers);
}

#[test]
fn a_write_killed_between_its_effect_and_its_record_is_unknown_in_sqlite() {
    work_if_ordered();
    kill_after_the_effect(&Ledger::sqlite());
}

#[test]
fn a_write_killed_between_its_effect_and_its_record_is_unknown_in_redis() {
    work_if_ordered();
    Ledger::redis().inspect(kill_after_the_effect);
}
