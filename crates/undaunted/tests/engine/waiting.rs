//! Patience is one number, `max_wait`, for a model that is unavailable.

use undaunted::policy::Limit;
use undaunted::recovery::GaveUp;
use undaunted::{Decision, Kind, Settings};

use crate::script::{Script, model, plain, retry_after, seconds, status, tool};

fn down_until(end: f64, code: u16) -> Script {
    Script::new(move |request| if request.at < end { status(code) } else { Ok(()) })
}

#[tokio::test(start_paused = true)]
async fn a_long_outage_needs_only_max_wait() {
    let script = down_until(840.0, 529);
    script.call(&model(Settings::new().max_wait(seconds(1800.0)), &["a"])).await.unwrap();
    assert!(script.now() <= 870.0, "it came back at {}", script.now());
}

#[tokio::test(start_paused = true)]
async fn by_default_it_gives_up_after_ten_minutes_and_names_the_setting() {
    for code in [429, 502, 503] {
        let error = down_until(f64::MAX, code).call(&model(Settings::new(), &["a"])).await.unwrap_err();
        assert_eq!(error.report().gave_up, Some(GaveUp::MaxWait));
        // It does not sit out the rest of its time at a gate that is paused for longer than that.
        let (waited, paused) = (error.report().waited, error.report().retry_after.unwrap_or_default());
        assert!(waited <= seconds(600.0) && waited + paused >= seconds(599.0), "{code}: {waited:?}, {paused:?}");
        assert!(error.to_string().contains("raise `max_wait`"), "{error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_count_that_the_user_sets_is_a_ceiling() {
    let error = down_until(f64::MAX, 503).call(&model(Settings::new().max_retries(4), &["a"])).await.unwrap_err();
    assert_eq!((error.report().attempt_count(), error.report().limit.as_deref()), (5, Some("max_retries")));
}

#[tokio::test(start_paused = true)]
async fn a_500_is_waited_out_only_while_it_strikes_everyone() {
    let executor = model(Settings::new(), &["a"]);
    let alone = down_until(f64::MAX, 500).call(&executor).await.unwrap_err();
    assert_eq!(alone.report().attempt_count(), 11);

    let crowd = down_until(550.0, 500).calls(&model(Settings::new(), &["a"]), [0.0; 4]).await;
    assert!(crowd.iter().all(Result::is_ok));
}

#[tokio::test(start_paused = true)]
async fn with_no_backoff_the_count_still_ends_the_call() {
    let settings = Settings::new().initial_delay(seconds(0.0)).failure_threshold(0);
    let error = down_until(f64::MAX, 503).call(&model(settings, &["a"])).await.unwrap_err();
    assert_eq!(error.report().gave_up, Some(GaveUp::MaxRetries));
}

#[tokio::test(start_paused = true)]
async fn a_fallback_gets_its_turn_although_the_primary_could_be_waited_for() {
    let script = Script::new(|request| if request.target == "a" { status(503) } else { Ok(()) });
    script.call(&model(Settings::new().switch_after(Limit(None)), &["a", "b"])).await.unwrap();
    assert_eq!(script.order(), "aaaaaaaaaaab");
}

#[tokio::test(start_paused = true)]
async fn the_original_error_survives_a_second_round_that_sends_nothing() {
    let settings = plain().max_retries(0).failure_threshold(1).when_open(undaunted::policy::WhenOpen::Fail);
    let (executor, script) =
        (tool(settings, &["a"]), Script::new(|r| if r.nth == 0 { status(503) } else { retry_after(1) }));
    let mut decisions = vec![Decision::GiveUp, Decision::Retry];
    let call = executor.call().on_failure(move |_| decisions.pop().unwrap());
    let error = call.run(|attempt| script.serve(attempt)).await.unwrap_err();
    assert_eq!((script.order().len(), error.report().gave_up), (1, Some(GaveUp::GateOpen)));
    assert_eq!(error.cause().map(|cause| cause.kind), Some(Kind::Overloaded));
}
