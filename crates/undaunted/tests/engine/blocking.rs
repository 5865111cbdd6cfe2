//! The same driver on plain threads, with no runtime.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Instant;

use crate::script::*;

#[test]
fn a_blocking_call_waits_retries_and_falls_back() {
    let executor = tool(plain().initial_delay(seconds(0.01)).timeout(seconds(5.0)), &["A", "B"]);
    let (started, mut order) = (Instant::now(), String::new());
    let answer = executor.run_blocking(|attempt| {
        assert_eq!(attempt.timeout(), Some(seconds(5.0)));
        order += attempt.target().name();
        status(if attempt.target_index() == 0 { 503 } else { 200 }).map(|()| "answer")
    });
    assert_eq!((answer.unwrap(), order.as_str()), ("answer", "AAAB"));
    assert!(started.elapsed() >= seconds(0.03));
}

#[test]
fn threads_wake_each_other_at_a_gate() {
    let (executor, running) = (tool(plain().max_in_flight(1).max_wait(None), &["A"]), AtomicU32::new(0));
    let alone = |_| {
        assert_eq!(running.fetch_add(1, SeqCst), 0);
        std::thread::yield_now();
        running.fetch_sub(1, SeqCst);
        status(200)
    };
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..100).for_each(|_| executor.run_blocking(alone).unwrap()));
        }
    });
}

#[test]
fn a_blocking_call_sends_the_repaired_request() {
    let (executor, mut sizes) = (tool(plain(), &["A"]), Vec::new());
    let halving = executor.call().repair(|size: &mut u32, _| std::mem::replace(size, *size / 2) > 0);
    let sent = halving.run_blocking_with(40, |_, size| {
        sizes.push(*size);
        status(if *size > 10 { 400 } else { 200 })
    });
    assert!(sent.is_ok());
    assert_eq!(sizes, [40, 20, 10]);
}
