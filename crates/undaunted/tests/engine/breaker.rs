//! When a gate opens, how it is probed, and when it closes.

use undaunted::gate::Circuit;
use undaunted::policy::WhenOpen;
use undaunted::recovery::GaveUp;
use undaunted::{Executor, Settings};

use crate::script::*;

fn circuit(executor: &Executor) -> Circuit {
    executor.plan().targets()[0].gate().unwrap().status(tokio::time::Instant::now().into_std()).circuit
}

/// A gate that has just been opened by three failures.
async fn opened(settings: Settings) -> Executor {
    let executor = model(settings.max_retries(0).failure_threshold(3), &["A"]);
    Script::new(|_| status(503)).calls(&executor, [0.0; 3]).await;
    assert_eq!(circuit(&executor), Circuit::Open);
    executor
}

#[tokio::test(start_paused = true)]
async fn a_long_outage_is_waited_out() {
    let script = Script::new(|request| if request.at < 840.0 { status(529) } else { Ok(()) });
    script.call(&model(Settings::new().max_retries(100).max_wait(seconds(1800.0)), &["A"])).await.unwrap();
    assert!(script.now() <= 840.0 + 30.0);
}

#[tokio::test(start_paused = true)]
async fn fifty_callers_share_one_probe_and_leave_gradually() {
    let executor = opened(plain()).await;
    let script = Script::timed(|_| (1.0, Ok(())));
    assert!(script.calls(&executor, [0.0; 50]).await.iter().all(Result::is_ok));
    assert_eq!((script.times("A")[0], script.count_between("A", 0.0, 3.0)), (2.0, 1));
    assert!(script.count_between("A", 3.0, 3.1) <= 15, "{:?}", script.times("A"));
}

#[tokio::test(start_paused = true)]
async fn a_slow_probe_does_not_hold_back_the_next() {
    let executor = opened(plain()).await;
    let script = Script::timed(|request| (if request.nth == 0 { 300.0 } else { 0.0 }, Ok(())));
    script.calls(&executor, [0.0; 2]).await;
    assert_eq!(script.times("A"), [2.0, 4.0]);
}

#[tokio::test(start_paused = true)]
async fn a_classic_breaker_fails_at_once_until_one_probe_decides() {
    let executor = opened(plain().when_open(WhenOpen::Fail).cooldown(seconds(30.0))).await;
    let script = Script::timed(|request| (1.0, if request.nth == 0 { status(503) } else { Ok(()) }));
    let results = script.calls(&executor, [0.0, 29.0, 30.0, 30.5, 60.0, 61.0, 62.5]).await;
    assert_eq!(script.times("A"), [30.0, 61.0, 62.5]);
    let refused = results[1].as_ref().unwrap_err().report();
    assert_eq!(
        (refused.gave_up, refused.latency, refused.retry_after),
        (Some(GaveUp::GateOpen), seconds(0.0), Some(seconds(1.0)))
    );
}

#[tokio::test(start_paused = true)]
async fn a_poison_request_does_not_hold_others_up() {
    let executor = model(plain().max_retries(30).initial_delay(seconds(0.0)), &["A"]);
    Script::new(|_| status(500)).call(&executor).await.unwrap_err();
    assert_eq!(Script::new(|_| Ok(())).call(&executor).await.unwrap().waited, seconds(0.0));
}

#[tokio::test(start_paused = true)]
async fn a_probe_that_is_cancelled_panics_or_gets_a_400_frees_its_place() {
    for ending in ["cancelled", "panics", "400"] {
        let executor = opened(plain().cooldown(seconds(30.0))).await;
        let (script, prober) = (Script::new(|_| Ok(())), executor.clone());
        let probe = tokio::spawn(async move {
            let attempt = |_| async move {
                tokio::time::sleep(seconds(if ending == "cancelled" { 1e3 } else { 1.0 })).await;
                assert_ne!(ending, "panics");
                status(400)
            };
            tokio::time::timeout(seconds(31.0), prober.run(attempt)).await
        });
        script.spawn(&executor, 1.0).await.unwrap().unwrap();
        assert_eq!(script.times("A"), [31.0], "{ending}");
        assert_eq!(probe.await.is_err(), ending == "panics");
    }
}

#[tokio::test(start_paused = true)]
async fn a_success_from_before_the_trip_changes_nothing() {
    let executor = model(plain().max_retries(0).failure_threshold(3).cooldown(seconds(30.0)), &["A"]);
    let script = Script::timed(|request| if request.nth == 0 { (5.0, Ok(())) } else { (0.0, status(503)) });
    assert!(script.calls(&executor, [0.0, 1.0, 1.0, 1.0]).await[0].is_ok());
    assert_eq!(circuit(&executor), Circuit::Open);
}

#[tokio::test(start_paused = true)]
async fn a_long_good_record_does_not_delay_opening() {
    let executor = model(plain().max_retries(0), &["A"]);
    for _ in 0..10_000 {
        executor.run(|_| async { status(200) }).await.unwrap();
    }
    for _ in 0..10 {
        assert_eq!(circuit(&executor), Circuit::Closed);
        executor.run(|_| async { status(503) }).await.unwrap_err();
    }
    assert_eq!(circuit(&executor), Circuit::Open);
}

#[tokio::test(start_paused = true)]
async fn nearly_total_failure_opens_the_gate_without_a_long_run() {
    let executor = model(plain().max_retries(0).failure_threshold(20).when_open(WhenOpen::Fail), &["A"]);
    let script = Script::new(|request| status(if request.nth % 16 == 0 { 200 } else { 503 }));
    script.calls(&executor, (0..100).map(|call| f64::from(call) / 1e3)).await;
    assert_eq!(circuit(&executor), Circuit::Open);
}

#[tokio::test(start_paused = true)]
async fn bad_requests_and_tiny_deadlines_leave_it_closed() {
    let executor = model(plain().deadline(seconds(0.001)), &["A"]);
    Script::new(|_| status(400)).calls(&executor, [0.0; 100]).await;
    let results = Script::timed(|_| (1.0, Ok(()))).calls(&executor, [0.0; 100]).await;
    assert!(results.iter().all(Result::is_err));
    assert_eq!(circuit(&executor), Circuit::Closed);
}

#[tokio::test(start_paused = true)]
async fn recovery_wakes_callers_who_are_in_backoff() {
    let executor = model(plain().initial_delay(seconds(100.0)).failure_threshold(3), &["A"]);
    let script = Script::new(|request| if request.at < 5.0 { status(503) } else { Ok(()) });
    assert!(script.calls(&executor, [0.0, 0.0, 0.0, 10.0]).await.iter().all(Result::is_ok));
    assert!(script.now() < 12.0);
}

#[tokio::test(start_paused = true)]
async fn a_waiter_gives_up_at_max_wait() {
    let executor = opened(plain().max_wait(seconds(3.0))).await;
    let script = Script::timed(|_| (100.0, Ok(())));
    let results = script.calls(&executor, [0.0, 0.5]).await;
    let report = results[1].as_ref().unwrap_err().report();
    assert_eq!((report.gave_up, report.attempt_count(), report.waited), (Some(GaveUp::MaxWait), 0, seconds(3.0)));
}
