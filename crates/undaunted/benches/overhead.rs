//! What a successful call costs through retry, gate and timeout, beside the usual stack for the
//! same job: backon, `tokio::time::timeout` and recloser.
//!
//! The two take turns in short rounds, so that both meet the same machine, and each is given its
//! median round. It fails if Undaunted allocates, or is the slower.

use std::alloc::System;
use std::hint::black_box;
use std::io;
use std::process::ExitCode;
use std::task::Poll;
use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};
use recloser::{AsyncRecloser, Recloser};
use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use undaunted::{Executor, Policy};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const ROUNDS: usize = 201;
const CALLS: u32 = 5_000;

/// Succeeds at once, or after giving way to the runtime once.
async fn operation(mut yields: bool) -> io::Result<u64> {
    std::future::poll_fn(|context| {
        if !std::mem::take(&mut yields) {
            return Poll::Ready(Ok(black_box(7)));
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}

/// Nanoseconds and allocations for each call.
async fn round(call: impl AsyncFn() -> bool) -> (f64, f64) {
    let (allocations, started) = (Region::new(ALLOCATOR), Instant::now());
    for _ in 0..CALLS {
        assert!(black_box(call().await));
    }
    let (elapsed, change) = (started.elapsed(), allocations.change());
    (
        elapsed.as_nanos() as f64 / f64::from(CALLS),
        (change.allocations + change.reallocations) as f64 / f64::from(CALLS),
    )
}

fn median(mut rounds: Vec<(f64, f64)>) -> (f64, f64) {
    rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
    rounds[rounds.len() / 2]
}

async fn compare() -> ExitCode {
    let executor = Executor::new("bench", Policy::tool());
    let breaker = AsyncRecloser::from(Recloser::default());
    let mut met = true;
    println!("{:<16}{:>12}{:>14}{:>12}{:>8}", "operation", "undaunted", "allocations", "peer", "ratio");
    for (name, yields) in [("ready at once", false), ("yields once", true)] {
        let (mut ours, mut peers) = (Vec::new(), Vec::new());
        for _ in 0..ROUNDS {
            ours.push(round(async || executor.run(|_| operation(yields)).await.is_ok()).await);
            let attempt = || breaker.call(tokio::time::timeout(Duration::from_secs(60), operation(yields)));
            peers.push(round(async || attempt.retry(ExponentialBuilder::default()).await.is_ok()).await);
        }
        let ((ours, allocations), (peer, _)) = (median(ours), median(peers));
        println!("{name:<16}{ours:>9.0} ns{allocations:>14}{peer:>9.0} ns{:>8.2}", ours / peer);
        met &= allocations == 0.0 && ours <= peer;
    }
    if met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // As a task, a yield goes round the run queue, not through the operating system.
    tokio::task::LocalSet::new().run_until(async { tokio::task::spawn_local(compare()).await.expect("no panic") }).await
}
