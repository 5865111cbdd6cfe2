//! The user's own functions: classifiers, repair, listeners and the last word on a failure.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use serde_json::json;
use undaunted::{Decision, Executor, Failure, Kind, Outcome, Plan, Policy, Prices, Report, Target, Usage};

use crate::script::*;

#[tokio::test(start_paused = true)]
async fn first_use_is_one_line_for_plain_and_boxed_errors() {
    let mut replies = [Err(io::Error::from(io::ErrorKind::TimedOut)), Ok(1)].into_iter();
    assert_eq!(undaunted::retry(|| std::future::ready(replies.next().unwrap())).await.unwrap(), 1);

    let mut replies = [Err::<u8, Box<dyn std::error::Error>>(Failure::new(Kind::Overloaded).into()), Ok(2)].into_iter();
    assert_eq!(undaunted::retry(|| std::future::ready(replies.next().unwrap())).await.unwrap(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_repaired_request_is_tried_at_once_and_an_unrepaired_one_is_not() {
    let executor = tool(plain(), &["A"]);
    let send = |_, size: &u32| std::future::ready(status(if *size > 10 { 400 } else { 200 }));
    let halve = |size: &mut u32, _: &Failure| {
        *size /= 2;
        true
    };
    executor.call().repair(halve).run_with(40, send).await.unwrap();
    let too_big = executor.call().repair(halve).run_with(400, send).await.unwrap_err();
    assert_eq!((too_big.report().attempt_count(), too_big.report().waited), (3, seconds(0.0)));

    let declined = executor.call().repair(|_, _| false).run_with(40, send).await.unwrap_err();
    let no_hook = executor.call().run_with(40, send).await.unwrap_err();
    assert_eq!((declined.report().attempt_count(), no_hook.report().attempt_count()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_predicate_a_rule_or_a_classifier_decides_what_is_retried() {
    let executor = tool(plain(), &["A"]);
    let forced = executor.call().when(|_| true).run(|_| async { status(400) }).await.unwrap_err();
    let forbidden = executor.call().when(|_| false).run(|_| async { status(503) }).await.unwrap_err();
    assert_eq!((forced.report().attempt_count(), forbidden.report().attempt_count()), (3, 1));

    let ruled =
        executor.call().rule(|_| Some(Kind::Overloaded.into())).run(|_| async { status(400) }).await.unwrap_err();
    assert_eq!(ruled.report().attempt_count(), 3);

    let by_number = executor.call_with(|code: &i32| if *code < 0 { Kind::Network } else { Kind::Other }.into());
    let error = by_number.run(|attempt| async move { Err::<(), _>(attempt.number() as i32 - 2) }).await.unwrap_err();
    assert_eq!((error.report().attempt_count(), error.cause()), (2, Some(&0)));
}

#[tokio::test(start_paused = true)]
async fn on_retry_hears_each_failure_but_the_last_with_what_comes_next() {
    let (executor, mut heard) = (tool(plain().max_retries(1), &["A", "B"]), Vec::new());
    let call = executor
        .call()
        .on_retry(|retry| heard.push((retry.attempt, retry.next_target.to_string(), retry.wait.as_secs())));
    call.run(|_| async { status(503) }).await.unwrap_err();
    assert_eq!(heard, [(1, "A".into(), 1), (2, "B".into(), 0), (3, "B".into(), 1)]);
}

#[tokio::test(start_paused = true)]
async fn on_failure_can_retry_after_a_long_think() {
    let script = Script::new(|request| if request.at < 100.0 { status(401) } else { Ok(()) });
    let executor = tool(plain().deadline(seconds(10.0)), &["A"]);
    let ask = |_: &_| async {
        tokio::time::sleep(seconds(100.0)).await;
        Decision::Retry
    };
    executor.call().on_failure_async(ask).run(|attempt| script.serve(attempt)).await.unwrap();
    assert_eq!(script.times("A"), [0.0, 100.0]);
}

#[tokio::test(start_paused = true)]
async fn a_message_for_the_model_stands_in_for_the_value_but_the_report_says_failure() {
    let (executor, mut outcomes) = (tool(plain(), &["A"]), Vec::new());
    let call = executor
        .call()
        .on_failure(|error| Decision::Use(error.for_model()))
        .on_report(|report| outcomes.push(report.outcome));
    let text = call.run(|_| async { status(503).map(|()| String::new()) }).await.unwrap();
    assert!(text.starts_with("Error: `test` failed after 3 attempts"), "{text}");
    assert_eq!(outcomes, [Outcome::Failure]);
}

#[tokio::test(start_paused = true)]
async fn the_report_is_readable_json_with_tokens_and_cost() {
    let targets = [Target::new("A"), Target::new("B").with_prices(Prices::per_million(2.0, 8.0))];
    let executor = Executor::from(Plan::over("chat", Policy::tool().with(&plain().max_retries(0)).unwrap(), targets));
    let script =
        Script::timed(|request| (0.25, if request.target == "A" { Err(Kind::Overloaded.into()) } else { Ok(()) }));
    let mut report = None;
    let call =
        executor.call().usage(|()| Some(Usage::new(500_000, 250_000))).on_report(|done| report = Some(done.clone()));
    call.run(|attempt| script.serve(attempt)).await.unwrap();

    let failure = json!({"kind": "overloaded", "action": "retry", "delivery": "unknown"});
    let usage = json!({"input_tokens": 500_000, "output_tokens": 250_000, "cached_input_tokens": 0});
    let expected = json!({
        "operation": "chat", "outcome": "success", "target": "B", "latency_ms": 500.0, "waited_ms": 0.0,
        "usage": usage, "cost": 3.0,
        "attempts": [
            {"number": 1, "target": "A", "target_index": 0, "start_ms": 0.0, "wait_ms": 0.0, "duration_ms": 250.0,
             "failure": failure},
            {"number": 2, "target": "B", "target_index": 1, "start_ms": 250.0, "wait_ms": 0.0, "duration_ms": 250.0,
             "failure": null, "usage": usage, "cost": 3.0},
        ],
    });
    assert_eq!(serde_json::to_value(&report).unwrap(), expected);
    assert_eq!(serde_json::from_value::<Report>(expected).ok(), report);
}

#[tokio::test(start_paused = true)]
async fn retries_are_traced_without_the_errors_own_words() {
    #[derive(Clone, Default)]
    struct Log(Arc<Mutex<Vec<u8>>>);

    impl Write for Log {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let log = Log::default();
    let writer = log.clone();
    // Global, since a subscriber for one thread races with other tests over which events are enabled.
    tracing_subscriber::fmt().with_ansi(false).with_writer(move || writer.clone()).init();
    let executor = Executor::new("traced", Policy::tool().with(&plain()).unwrap());
    executor.run(|_| async { Err::<(), _>(io::Error::new(io::ErrorKind::TimedOut, "sk-secret")) }).await.unwrap_err();

    let log = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    assert_eq!(log.lines().filter(|line| line.contains("traced")).count(), 3, "{log}");
    assert!(!log.contains("sk-secret"));
}
