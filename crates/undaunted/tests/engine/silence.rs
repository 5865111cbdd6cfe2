//! Attempts that hang, and the second attempts that get past them.

use undaunted::Settings;

use crate::script::*;

const HANG: (f64, Reply) = (1e6, Ok(()));

/// Every ten seconds from 0 to 990, so that the gate has learned how long an answer takes by 1,000.
fn warm_up_and(later: impl IntoIterator<Item = f64>) -> impl Iterator<Item = f64> {
    (0..100).map(|call| f64::from(call) * 10.0).chain(later)
}

#[tokio::test(start_paused = true)]
async fn an_overdue_attempt_gets_a_second_on_the_same_target() {
    let script = Script::timed(|request| if request.nth == 100 { HANG } else { (2.0, Ok(())) });
    let report =
        script.calls(&model(Settings::new(), &["A", "B"]), warm_up_and([1000.0])).await.pop().unwrap().unwrap();
    assert_eq!((report.hedges(), report.winning_attempt().unwrap().number, script.times("B")), (1, 2, vec![]));
    assert!(report.latency < seconds(10.0), "{report:?}");
}

#[tokio::test(start_paused = true)]
async fn a_slow_attempt_is_not_cancelled_and_does_not_lose_to_a_quick_fallback() {
    let script =
        Script::timed(|request| (if request.target == "A" && request.at >= 1000.0 { 90.0 } else { 2.0 }, Ok(())));
    let report =
        script.calls(&model(Settings::new(), &["A", "B"]), warm_up_and([1000.0])).await.pop().unwrap().unwrap();
    assert_eq!(
        (report.winning_attempt().unwrap().number, report.latency, script.times("B")),
        (1, seconds(90.0), vec![])
    );
}

#[tokio::test(start_paused = true)]
async fn a_target_that_is_silent_for_everyone_is_left_and_later_callers_pass_it_over() {
    let script =
        Script::timed(|request| if request.target == "A" && request.at >= 1000.0 { HANG } else { (2.0, Ok(())) });
    let results =
        script.calls(&model(Settings::new(), &["A", "B"]), warm_up_and([1000.0; 8].into_iter().chain([1030.0]))).await;
    let latencies: Vec<_> = results[100..].iter().map(|result| result.as_ref().unwrap().latency).collect();
    assert!(latencies.iter().all(|latency| *latency < seconds(20.0)) && latencies[8] == seconds(2.0), "{latencies:?}");
}

#[tokio::test(start_paused = true)]
async fn a_late_answer_shows_that_a_silent_target_was_only_slow() {
    let script = Script::timed(|request| (if request.at < 200.0 { 200.0 } else { 2.0 }, Ok(())));
    script.calls(&model(Settings::new(), &["A", "B"]), [0.0, 201.0]).await;
    assert_eq!((script.times("A").last(), script.count_between("B", 200.0, 300.0)), (Some(&201.0), 0));
}

#[tokio::test(start_paused = true)]
async fn a_lone_caller_with_no_fallback_finds_that_a_frozen_target_is_back() {
    let script = Script::timed(|request| if (1.0..120.0).contains(&request.at) { HANG } else { (3.0, Ok(())) });
    let executor = model(Settings::new(), &["A"]);
    script.call(&executor).await.unwrap();
    let report = script.call(&executor).await.unwrap();
    assert!(report.latency < seconds(200.0) && report.attempt_count() == 3, "{report:?}");
}

#[tokio::test(start_paused = true)]
async fn a_tool_gets_no_second_attempt_beside_the_first() {
    let script = Script::timed(|request| (if request.nth == 100 { 50.0 } else { 0.1 }, Ok(())));
    script.calls(&tool(Settings::new(), &["A"]), warm_up_and([1000.0])).await;
    assert_eq!(script.times("A").len(), 101);
}
