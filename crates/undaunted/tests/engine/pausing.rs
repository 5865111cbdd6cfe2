//! Rate limits, fixed limits and the queue.

use undaunted::recovery::GaveUp;
use undaunted::{Failure, Kind};

use crate::script::*;

#[tokio::test(start_paused = true)]
async fn refusals_that_all_name_one_time_pause_everyone_and_the_release_is_gradual() {
    let until_ten = |at: f64| Err(Failure::new(Kind::RateLimited).with_wait_hint(seconds(10.0 - at)));
    let script =
        Script::timed(move |request| if request.at < 10.0 { (0.0, until_ten(request.at)) } else { (1.0, Ok(())) });
    let results = script.calls(&model(plain(), &["A"]), (0..12).map(|caller| f64::from(caller) / 10.0)).await;
    assert!(results.iter().all(Result::is_ok));
    assert_eq!((script.count_between("A", 0.0, 0.35), script.count_between("A", 0.35, 10.0)), (4, 0));
    assert!(script.count_between("A", 10.0, 10.1) <= 4 && script.now() < 12.0, "{:?}", script.times("A"));
}

#[tokio::test(start_paused = true)]
async fn one_callers_hint_binds_that_caller_alone() {
    let script = Script::timed(|request| if request.nth == 0 { (0.0, retry_after(10)) } else { (1.0, Ok(())) });
    let results = script.calls(&model(plain(), &["A"]), (0..12).map(|caller| f64::from(caller) / 10.0)).await;
    let waits: Vec<_> = results.iter().map(|result| result.as_ref().unwrap().waited.as_secs_f64()).collect();
    assert_eq!((waits[0], waits.iter().sum::<f64>()), (10.0, 10.0));
}

#[tokio::test(start_paused = true)]
async fn nobody_sits_out_a_pause_whose_hint_is_longer_than_they_can_wait() {
    let script = Script::new(|_| retry_after(3600));
    let results = script.calls(&model(plain(), &["A"]), (0..10).map(f64::from)).await;
    assert!(results.iter().all(|result| result.as_ref().unwrap_err().report().waited.is_zero()));
    assert_eq!(script.times("A"), [0.0, 1.0, 2.0]);
}

#[tokio::test(start_paused = true)]
async fn the_pace_is_forgotten_when_429s_stop() {
    let script = Script::timed(|request| if request.nth == 0 { (0.0, status(429)) } else { (1.0, Ok(())) });
    script.calls(&model(plain(), &["A"]), [0.0].into_iter().chain([60.0; 100])).await;
    assert_eq!(script.count_between("A", 60.0, 60.001), 100);
}

#[tokio::test(start_paused = true)]
async fn max_in_flight_admits_callers_in_order_of_arrival() {
    let script = Script::timed(|_| (1.0, Ok(())));
    let results = script.calls(&model(plain().max_in_flight(2), &["A"]), [0.0, 0.0, 0.1, 0.2, 0.3]).await;
    let waits: Vec<_> = results.iter().map(|result| result.as_ref().unwrap().waited.as_millis()).collect();
    assert_eq!(waits, [0, 0, 900, 800, 1700]);
}

#[tokio::test(start_paused = true)]
async fn max_rate_spaces_sends_evenly() {
    let script = Script::new(|_| Ok(()));
    script.calls(&model(plain().max_rate(4.0), &["A"]), [0.0; 4]).await;
    assert_eq!(script.times("A"), [0.0, 0.25, 0.5, 0.75]);
}

#[tokio::test(start_paused = true)]
async fn a_full_queue_refuses_at_once() {
    let script = Script::timed(|_| (1.0, Ok(())));
    let results = script.calls(&model(plain().max_in_flight(1).max_queue(1), &["A"]), [0.0, 0.1, 0.2]).await;
    let report = results[2].as_ref().unwrap_err().report();
    assert_eq!((results[1].is_ok(), report.gave_up, report.latency), (true, Some(GaveUp::QueueFull), seconds(0.0)));
}

#[tokio::test(start_paused = true)]
async fn a_waiter_that_leaves_does_not_block_the_line() {
    let (script, executor) = (Script::new(|_| Ok(())), model(plain().max_rate(0.1), &["A"]));
    let [_, leaver, last] = [0.0, 1.0, 2.0].map(|at| script.spawn(&executor, at));
    script.until(5.0).await;
    leaver.abort();
    last.await.unwrap().unwrap();
    assert_eq!(script.times("A"), [0.0, 10.0]);
}
