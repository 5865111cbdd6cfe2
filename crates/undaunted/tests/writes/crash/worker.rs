//! A process that makes writes until it is killed. It is this test binary, run again.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write as _};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use undaunted::Executor;
use undaunted::executor::Verdict;
use undaunted::ledger::Write;
use undaunted::store::Store;

use crate::support::{Charge, derived, plan};

const ORDERS: &str = "UNDAUNTED_TEST_WORKER";
const REACHED: &str = "reached the point";
const MOST_WRITES: u32 = 12;

#[derive(Serialize, Deserialize)]
pub(super) struct Orders {
    pub(super) store: String,
    /// The log of effects, which owes nothing to the ledger.
    pub(super) effects: PathBuf,
    pub(super) first: u32,
    /// The point at which it is to die. Each write has one before it, and one on each side of its effect.
    pub(super) point: u32,
    /// Whether it stops there, or runs on until the signal lands.
    pub(super) stops: bool,
}

/// Number 0 has only a derived key. Of the rest, half have an explicit key and half a call id.
pub(super) fn write(number: u32) -> Write {
    let write = Write::new("charge", &number.into());
    match number {
        0 => derived(),
        _ if number.is_multiple_of(2) => write.with_key(number.to_string()),
        _ => write.with_call_id("call"),
    }
}

pub(super) fn effects(log: &std::path::Path) -> Vec<u32> {
    fs::read_to_string(log).unwrap_or_default().lines().map(|line| line.parse().unwrap()).collect()
}

impl Orders {
    /// Starts a worker, waits for it to reach its point, and sends it SIGKILL after `delay`.
    pub(super) fn run_and_kill(&self, test: &str, delay: Duration) {
        let mut worker: Child = Command::new(std::env::current_exe().unwrap())
            .args(["--exact", test, "--nocapture"])
            .env(ORDERS, serde_json::to_string(self).unwrap())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let reached =
            BufReader::new(worker.stdout.as_mut().unwrap()).lines().any(|line| line.unwrap().contains(REACHED));
        std::thread::sleep(delay);
        worker.kill().unwrap();
        let status = worker.wait().unwrap();
        assert!(reached && status.code().is_none(), "the worker ended by itself: {status}");
    }
}

/// Does not return in a worker.
pub(super) fn work_if_ordered() {
    let Ok(orders) = std::env::var(ORDERS) else { return };
    let orders: Orders = serde_json::from_str(&orders).unwrap();
    let executor = Executor::from(plan("timeout = '20ms'")).store(Store::open(&orders.store).unwrap());
    let mut log = File::options().create(true).append(true).open(&orders.effects).unwrap();
    let mut points = 0..;
    let mut pass = || {
        if points.next() == Some(orders.point) {
            println!("{REACHED}");
            if orders.stops {
                await_death();
            }
        }
    };
    for number in orders.first..orders.first + MOST_WRITES {
        pass();
        let mut call = executor.write(write(number));
        // A check lets a racer take over from the dead, which is where a mistake would show.
        if number % 3 == 1 {
            let log = &orders.effects;
            call = call.verify_blocking(move |_| {
                if effects(log).contains(&number) { Verdict::Happened("paid".to_owned()) } else { Verdict::NotHappened }
            });
        }
        let _ = call.run_blocking(|_| {
            pass();
            log.write_all(format!("{number}\n").as_bytes()).unwrap();
            pass();
            Charge::Ok("paid".to_owned())
        });
    }
    await_death();
}

/// If the test dies first, the pipe closes.
fn await_death() -> ! {
    let _ = std::io::stdin().read(&mut [0]);
    std::process::exit(1)
}
