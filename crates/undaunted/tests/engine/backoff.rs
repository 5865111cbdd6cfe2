//! One target: how often it is tried, and how long between.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use undaunted::failure::Circumstance;
use undaunted::policy::{Jitter, KindSettings};
use undaunted::recovery::GaveUp;
use undaunted::{Action, Failure, Kind, Outcome, Settings};

use crate::script::*;

#[tokio::test(start_paused = true)]
async fn waits_double_up_to_the_cap_and_none_follows_the_last_attempt() {
    let settings = plain().max_retries(3).initial_delay(seconds(0.2)).max_delay(seconds(1.0));
    let (script, executor) = (Script::new(|_| status(503)), tool(settings, &["A"]));
    let error = script.call(&executor).await.unwrap_err();
    assert_eq!(script.times("A"), [0.0, 0.2, 0.6, 1.4]);
    assert_eq!((script.now(), error.report().waited), (1.4, seconds(1.4)));
    assert_eq!(error.report().gave_up, Some(GaveUp::MaxRetries));
    assert_eq!(executor.plan().policy().delay(3), seconds(1.0));
}

#[tokio::test(start_paused = true)]
async fn a_factor_of_zero_keeps_the_wait_constant() {
    let script = Script::new(|_| status(503));
    script.call(&tool(plain().backoff_factor(0.0).initial_delay(seconds(2.0)), &["A"])).await.unwrap_err();
    assert_eq!(script.times("A"), [0.0, 2.0, 4.0]);
}

#[tokio::test(start_paused = true)]
async fn each_hint_is_a_floor_even_above_max_delay() {
    let script = Script::new(|request| [2, 15, 45].get(request.nth).map_or(Ok(()), |hint| retry_after(*hint)));
    script.call(&model(plain().max_retries(3), &["A"])).await.unwrap();
    assert_eq!(script.times("A"), [0.0, 2.0, 17.0, 62.0]);
}

#[tokio::test(start_paused = true)]
async fn a_hint_in_the_message_is_obeyed_and_garbage_is_ignored() {
    let script = Script::new(|request| match request.nth {
        0 => response(429, &[], r#"{"error": {"message": "Too fast. Please try again in 7s."}}"#),
        1 => response(429, &[("retry-after", "-30")], ""),
        _ => response(429, &[("retry-after", "soon")], ""),
    });
    script.call(&tool(plain().max_retries(3), &["A"])).await.unwrap_err();
    assert_eq!(script.times("A"), [0.0, 7.0, 9.0, 13.0]);
}

#[tokio::test(start_paused = true)]
async fn a_hint_that_cannot_be_waited_for_fails_now_and_says_when_to_come_back() {
    let fortnight = seconds(14.0 * 86_400.0);
    let script = Script::new(move |_| Err(Failure::new(Kind::RateLimited).with_wait_hint(fortnight)));
    let error = script.call(&model(plain(), &["A"])).await.unwrap_err();
    assert_eq!((script.order().as_str(), script.now()), ("A", 0.0));
    assert_eq!(error.report().retry_after, Some(fortnight));
    assert!(error.to_string().contains("come back in 14days"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn the_largest_hint_and_limits_do_not_overflow() {
    let forever = std::time::Duration::MAX;
    let script = Script::new(move |_| Err(Failure::new(Kind::RateLimited).with_wait_hint(forever)));
    let settings = plain().timeout(forever).cooldown(forever).max_delay(forever).switch_after(forever);
    assert_eq!(script.call(&model(settings, &["A"])).await.unwrap_err().report().gave_up, Some(GaveUp::MaxWait));
}

#[tokio::test(start_paused = true)]
async fn a_429_with_no_hint_backs_off_exactly_as_told() {
    let script = Script::new(|_| status(429));
    script.call(&tool(plain().max_retries(3).initial_delay(seconds(0.01)), &["A"])).await.unwrap_err();
    assert_eq!(script.times("A"), [0.0, 0.01, 0.03, 0.07]);
}

#[tokio::test(start_paused = true)]
async fn being_out_of_credit_costs_one_request_and_returns_the_original_error() {
    let script = Script::new(|_| out_of_credit());
    let error = script.call(&model(plain(), &["A"])).await.unwrap_err();
    assert_eq!((script.order().as_str(), script.now()), ("A", 0.0));
    assert_eq!(Err(error.into_cause().unwrap()), out_of_credit());
}

#[tokio::test(start_paused = true)]
async fn a_per_minute_quota_is_retried_though_it_mentions_billing() {
    let body =
        r#"{"error": {"message": "Over quota; see your plan and billing details. Limit: 15 requests per minute."}}"#;
    let script = Script::new(|request| if request.nth == 0 { response(429, &[], body) } else { Ok(()) });
    assert_eq!(script.call(&model(plain(), &["A"])).await.unwrap().attempt_count(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_401_is_tried_once_and_says_what_to_fix() {
    let script = Script::new(|_| status(401));
    let error = script.call(&model(plain(), &["A", "B"])).await.unwrap_err();
    assert_eq!(script.order(), "A");
    assert!(error.to_string().contains("check the API key"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn broken_connections_are_transient_bare_or_wrapped() {
    #[derive(Debug, thiserror::Error)]
    #[error("the search failed")]
    struct Wrapped(#[source] io::Error);

    for kind in [ErrorKind::ConnectionRefused, ErrorKind::ConnectionReset, ErrorKind::TimedOut] {
        let bare = tool(plain(), &["A"]).run(|_| async { Err::<(), _>(io::Error::from(kind)) }).await.unwrap_err();
        let wrapped = tool(plain(), &["A"]).run(|_| async { Err::<(), _>(Wrapped(kind.into())) }).await.unwrap_err();
        assert_eq!((bare.report().attempt_count(), wrapped.report().attempt_count()), (3, 3), "{kind}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_bug_is_tried_once_and_reaches_the_caller() {
    let error = tool(plain(), &["A", "B"]).run(|_| async { "x".parse::<u8>() }).await.unwrap_err();
    assert_eq!(error.report().attempt_count(), 1);
    assert_eq!(error.cause(), "x".parse::<u8>().err().as_ref());

    let script = Script::new(|_| Ok(()));
    let (seen, executor) = (script.clone(), tool(plain(), &["A", "B"]));
    let panicking = tokio::spawn(async move {
        executor.run(|attempt| async { seen.serve(attempt).await.map(|()| panic!("bug")) }).await
    });
    assert!(panicking.await.is_err_and(|error| error.is_panic()));
    assert_eq!(script.order(), "A");
}

#[tokio::test(start_paused = true)]
async fn the_tool_preset_cancels_a_hung_attempt_and_retries_at_once() {
    let (script, held) = (Script::timed(|request| (if request.nth == 0 { 1e6 } else { 0.0 }, Ok(()))), Arc::new(()));
    let executor = tool(Settings::new(), &["A"]);
    let call = executor.run(|attempt| {
        assert_eq!(Arc::strong_count(&held), 1, "the last attempt is still alive");
        let (held, script) = (held.clone(), &script);
        async move { script.serve(attempt).await.map(|()| drop(held)) }
    });
    call.await.unwrap();
    assert_eq!(script.times("A"), [0.0, 60.0]);
}

#[tokio::test(start_paused = true)]
async fn the_model_preset_retries_a_slow_failure_once() {
    let script = Script::timed(|_| (300.0, status(500)));
    script.call(&model(Settings::new(), &["A"])).await.unwrap_err();
    assert_eq!(script.order(), "AA");
}

#[tokio::test(start_paused = true)]
async fn a_target_that_never_answered_fails_within_seconds_for_every_caller() {
    let (script, url) = (Script::new(|_| refused()), "http://127.0.0.1:9/v1");
    for result in script.calls(&model(Settings::new(), &[url]), [0.0; 50]).await {
        let error = result.unwrap_err();
        assert!(error.to_string().contains(url) && error.to_string().contains("check its address"), "{error}");
        assert_eq!(error.report().attempt_count(), 3);
    }
    assert!(script.now() < 3.0);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_from_a_target_that_has_answered_is_an_outage_and_is_waited_out() {
    let script = Script::new(|request| if (1.0..40.0).contains(&request.at) { refused() } else { Ok(()) });
    assert!(script.calls(&model(Settings::new(), &["A"]), [0.0, 1.0]).await.iter().all(Result::is_ok));
}

#[tokio::test(start_paused = true)]
async fn a_bad_sample_gets_two_retries_and_is_then_returned() {
    let script = Script::new(|_| Err(Failure::new(Kind::ServerError).with_circumstance(Circumstance::BadSample)));
    let executor = model(Settings::new().failure_threshold(1), &["A", "B"]);
    let error = script.call(&executor).await.unwrap_err();
    assert_eq!((script.order().as_str(), error.report().outcome), ("AAA", Outcome::Failure));
}

#[tokio::test(start_paused = true)]
async fn the_deadline_cuts_an_attempt_short_and_forbids_another() {
    let script = Script::timed(|request| if request.nth == 0 { (1.0, status(503)) } else { (1e6, Ok(())) });
    let error = script.call(&tool(plain().deadline(seconds(5.0)), &["A", "B"])).await.unwrap_err();
    assert_eq!((script.order().as_str(), script.now()), ("AA", 5.0));
    assert_eq!(error.report().gave_up, Some(GaveUp::Deadline));
}

#[tokio::test(start_paused = true)]
async fn max_wait_bounds_all_waits_together() {
    let script = Script::new(|_| status(503));
    let error = script.call(&tool(plain().max_retries(50).max_wait(seconds(7.0)), &["A"])).await.unwrap_err();
    assert_eq!((script.times("A"), script.now()), (vec![0.0, 1.0, 3.0, 7.0], 7.0));
    assert_eq!(error.report().gave_up, Some(GaveUp::MaxWait));
}

#[tokio::test(start_paused = true)]
async fn a_kind_can_have_its_own_backoff_and_action() {
    let settings = plain()
        .on(Kind::RateLimited, KindSettings::new().initial_delay(seconds(10.0)).jitter(Jitter::None))
        .on(Kind::Auth, KindSettings::new().action(Action::Retry));
    let script = Script::new(|request| [status(429), status(401), Ok(())][request.nth].clone());
    script.call(&tool(settings, &["A"])).await.unwrap();
    assert_eq!(script.times("A"), [0.0, 10.0, 12.0]);
}

#[tokio::test(start_paused = true)]
async fn the_report_stays_bounded_under_any_number_of_retries() {
    let executor = tool(plain().max_retries(2_999).initial_delay(seconds(0.0)), &["A"]);
    let error = executor.run(|_| async { status(503) }).await.unwrap_err();
    assert_eq!((error.report().attempt_count(), error.report().attempts.len()), (3_000, 1_000));
    assert!(error.cause().is_some());
}

#[tokio::test(start_paused = true)]
async fn a_call_that_fails_again_and_again_with_no_wait_can_still_be_cancelled() {
    let executor = tool(plain().max_retries(100_000).initial_delay(seconds(0.0)), &["A"]);
    tokio::select! {
        biased;
        _ = executor.run(|_| async { status(503) }) => panic!("the call never gave way"),
        () = std::future::ready(()) => {}
    }
}
