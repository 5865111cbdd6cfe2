//! How a gate reads a busy or slow target, and how it shares out probes and recovery.

use std::sync::Mutex;

use undaunted::Settings;

use crate::script::*;

fn every(gap: f64, count: u32) -> impl Iterator<Item = f64> {
    (0..count).map(move |call| f64::from(call) * gap)
}

#[tokio::test(start_paused = true)]
async fn quick_refusals_among_slow_calls_do_not_look_consecutive() {
    let fails = |nth: usize| nth < 200 && nth.is_multiple_of(10);
    let script = Script::timed(move |request| if fails(request.nth) { (0.05, status(503)) } else { (60.0, Ok(())) });
    let results = script.calls(&model(plain(), &["A"]), [0.0; 200]).await;
    assert!(results.iter().all(|result| result.as_ref().unwrap().waited <= seconds(1.0)));
}

#[tokio::test(start_paused = true)]
async fn late_answers_to_earlier_calls_do_not_hide_an_outage() {
    let script = Script::timed(|request| if request.at < 30.0 { (30.0, Ok(())) } else { (0.05, status(503)) });
    script.calls(&model(plain().max_retries(0).cooldown(seconds(100.0)), &["A"]), every(0.5, 120)).await;
    assert_eq!(script.count_between("A", 30.0, 60.0), 10);
}

#[tokio::test(start_paused = true)]
async fn a_chance_run_in_a_busy_brownout_leaves_the_gate_closed() {
    let fails = |nth: usize| nth.is_multiple_of(2) || (100..112).contains(&nth);
    let script = Script::timed(move |request| if fails(request.nth) { (0.05, status(503)) } else { (5.0, Ok(())) });
    script.calls(&model(plain().max_retries(0), &["A"]), every(0.1, 200)).await;
    assert_eq!(script.count_between("A", 0.0, 20.0), 200);
}

/// How many requests are sent in the 10 s after refusals give way to a minute's silence.
async fn sent_after_refusals_stop(usual_answer: f64) -> usize {
    let script = Script::timed(move |request| match request.at {
        ..70.0 => (usual_answer, Ok(())),
        ..100.0 => (0.05, status(503)),
        _ => (60.0, Ok(())),
    });
    script.calls(&model(Settings::new(), &["A"]), every(1.0, 100)).await;
    script.count_between("A", 100.0, 110.0)
}

#[tokio::test(start_paused = true)]
async fn a_slow_target_that_stops_refusing_probes_is_taken_to_be_back() {
    assert_eq!(sent_after_refusals_stop(60.0).await, 30);
}

#[tokio::test(start_paused = true)]
async fn a_quick_target_whose_probes_hang_is_not() {
    assert!(sent_after_refusals_stop(1.0).await <= 5);
}

#[tokio::test(start_paused = true)]
async fn waiters_take_turns_to_probe() {
    let script = Script::new(|request| if request.at < 30.0 { status(503) } else { Ok(()) });
    let results = script.calls(&model(plain().max_retries(3), &["A"]), every(0.01, 50)).await;
    assert!(results.iter().all(Result::is_ok));
}

#[tokio::test(start_paused = true)]
async fn a_release_speeds_up_until_it_holds_nobody_back() {
    let script = Script::new(|request| if request.at < 1.0 { status(503) } else { Ok(()) });
    let arrivals = [0.0; 10].into_iter().chain(every(0.01, 800).map(|at| at + 2.0));
    let results = script.calls(&model(plain(), &["A"]), arrivals).await;
    assert_eq!(results.last().unwrap().as_ref().unwrap().waited, seconds(0.0));
}

#[tokio::test(start_paused = true)]
async fn a_target_that_falls_over_during_a_release_gets_a_gentler_one() {
    // The probes at 2 s and 4 s succeed, and the crowd that follows the first is refused.
    let up = |at: f64| at == 2.0 || at >= 4.0;
    let script = Script::new(move |request| if up(request.at) { Ok(()) } else { status(503) });
    script.calls(&model(plain(), &["A"]), [0.0; 200]).await;
    assert!((10..40).contains(&script.count_between("A", 4.0, 5.0)), "{:?}", script.times("A"));
}

#[tokio::test(start_paused = true)]
async fn the_presets_last_backoff_is_cut_to_fit_max_wait() {
    let script = Script::new(|request| if request.at < 39.9 { status(503) } else { Ok(()) });
    let report = script.call(&model(Settings::new().max_wait(seconds(40.0)), &["A"])).await.unwrap();
    assert!(report.waited <= seconds(40.01));
}

#[tokio::test(start_paused = true)]
async fn a_backoff_that_the_user_chose_is_not() {
    let script = Script::new(|_| status(503));
    script.call(&model(plain().initial_delay(seconds(10.0)).max_wait(seconds(5.0)), &["A"])).await.unwrap_err();
    assert_eq!((script.times("A"), script.now()), (vec![0.0], 0.0));
}

#[tokio::test(start_paused = true)]
async fn a_stray_429_after_an_outage_does_not_slow_a_healthy_target() {
    let stray = Mutex::new(Some(()));
    let script = Script::new(move |request| match request.at {
        5.0..15.0 => status(503),
        18.0.. if stray.lock().unwrap().take().is_some() => status(429),
        _ => Ok(()),
    });
    let before_and_after = every(0.02, 1250).filter(|at| !(5.5..18.0).contains(at));
    let results = script.calls(&model(Settings::new(), &["A"]), before_and_after).await;
    assert_eq!(results.last().unwrap().as_ref().unwrap().waited, seconds(0.0));
}
