//! Several targets: which is tried when, and whose error the caller gets.

use undaunted::{Kind, Settings};

use crate::script::*;

fn only_a(reply: fn() -> Reply) -> Script {
    Script::new(move |request| if request.target == "A" { reply() } else { Ok(()) })
}

#[tokio::test(start_paused = true)]
async fn tools_use_up_each_target_in_order() {
    let script = Script::timed(|request| match request.target.as_str() {
        "A" => (1e6, Ok(())),
        "B" => (0.0, status(500)),
        _ => (0.0, Ok(())),
    });
    let report = script.call(&tool(plain(), &["A", "B", "C"])).await.unwrap();
    assert_eq!(script.order(), "AAABBBC");
    assert_eq!((report.target.as_deref(), report.attempt_count(), report.failures().count()), (Some("C"), 7, 6));
}

#[tokio::test(start_paused = true)]
async fn when_all_fail_the_primary_leads_and_the_error_has_every_cause() {
    let script = Script::new(|request| status(if request.target == "A" { 503 } else { 500 }));
    let error = script.call(&tool(plain(), &["A", "B"])).await.unwrap_err();
    let causes: Vec<_> = error.causes().map(|(target, cause)| (target, cause.status)).collect();
    assert_eq!(causes, [("A", Some(503)), ("B", Some(500))]);
    assert_eq!(error.cause().unwrap().status, Some(503));
}

#[tokio::test(start_paused = true)]
async fn a_long_hint_or_an_empty_account_goes_straight_to_the_fallback() {
    for reply in [|| retry_after(14 * 86_400), || retry_after(3_000), out_of_credit] {
        let script = only_a(reply);
        script.call(&tool(plain(), &["A", "B"])).await.unwrap();
        assert_eq!((script.order().as_str(), script.now()), ("AB", 0.0));
    }
}

#[tokio::test(start_paused = true)]
async fn an_empty_account_is_skipped_for_a_minute_while_a_fallback_exists() {
    let script = only_a(out_of_credit);
    script.calls(&model(plain(), &["A", "B"]), [0.0, 1.0, 59.0, 61.0]).await;
    assert_eq!(script.order(), "ABBBAB");

    let script = only_a(out_of_credit);
    script.calls(&model(plain(), &["A"]), [0.0, 1.0]).await;
    assert_eq!(script.times("A"), [0.0, 1.0]);
}

#[tokio::test(start_paused = true)]
async fn a_model_call_moves_on_when_the_next_wait_would_pass_switch_after() {
    let script = only_a(|| status(503));
    script.call(&model(plain().max_retries(10), &["A", "B"])).await.unwrap();
    assert_eq!((script.times("A"), script.times("B")), (vec![0.0, 1.0, 3.0], vec![3.0]));
}

#[tokio::test(start_paused = true)]
async fn once_all_are_tried_the_first_to_come_back_is_used() {
    for (a, b, order) in [(20, 9, "ABB"), (9, 20, "ABA")] {
        let script = Script::new(move |request| match request.nth {
            0 => retry_after(if request.target == "A" { a } else { b }),
            _ => Ok(()),
        });
        script.call(&model(plain(), &["A", "B"])).await.unwrap();
        assert_eq!((script.order().as_str(), script.now()), (order, 9.0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_misconfigured_fallback_is_skipped_and_the_primarys_error_leads() {
    let script = Script::new(|request| status(if request.target == "B" { 401 } else { 503 }));
    let error = script.call(&tool(plain(), &["A", "B", "C"])).await.unwrap_err();
    assert_eq!(script.order(), "AAABCCC");
    assert_eq!(error.report().leading_attempt().map(|attempt| &*attempt.target), Some("A"));
}

#[tokio::test(start_paused = true)]
async fn only_the_chosen_kinds_fall_back() {
    let settings = || plain().fall_back_on([Kind::Auth]);
    let (overloaded, unauthorised) = (only_a(|| status(503)), only_a(|| status(401)));
    overloaded.call(&model(settings(), &["A", "B"])).await.unwrap_err();
    unauthorised.call(&model(settings(), &["A", "B"])).await.unwrap();
    assert_eq!((overloaded.order().as_str(), unauthorised.order().as_str()), ("AAA", "AB"));
}

#[tokio::test(start_paused = true)]
async fn while_the_primary_is_down_only_probes_reach_it_and_traffic_returns_with_it() {
    let script = Script::new(|request| if request.target == "A" && request.at < 15.0 { status(503) } else { Ok(()) });
    let results = script.calls(&model(Settings::new(), &["A", "B"]), (0..100).map(|call| f64::from(call) / 4.0)).await;
    assert!(results.iter().all(Result::is_ok));
    assert!((4..=5).contains(&script.count_between("A", 5.0, 15.0)), "{:?}", script.times("A"));
    assert_eq!((script.count_between("A", 18.0, 25.0), script.count_between("B", 18.0, 25.0)), (28, 0));
}
