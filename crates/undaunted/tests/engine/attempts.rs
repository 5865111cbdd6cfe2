//! The machine's timers for a running attempt, stepped by hand.

use std::future::pending;

use undaunted::failure::Circumstance;
use undaunted::ledger::Write;
use undaunted::recovery::{GaveUp, Recovery, Signal};
use undaunted::store::Store;
use undaunted::{Effect, Executor, Failure, Kind, Outcome, Policy, Settings};

use crate::script::{plain, seconds, tool};
use crate::stepped::{Call, plan, unhedged};

fn stream() -> Call {
    let limits = unhedged().timeout(seconds(100.0)).first_token_timeout(seconds(20.0)).idle_timeout(seconds(30.0));
    Call::new(plan(limits, &["a"]).streaming(), |it| it)
}

#[test]
fn pings_do_not_hold_off_the_first_token_timeout() {
    assert_eq!(stream().signal(15.0, 1, Signal::Bytes).timed_out_at(), 20.0);
}

#[test]
fn hidden_thinking_is_progress_up_to_the_timeout() {
    let mut call = stream();
    for at in (10..100).step_by(10) {
        call.signal(at.into(), 1, Signal::Progress);
    }
    assert_eq!(call.timed_out_at(), 100.0);
}

#[test]
fn a_slow_readers_time_is_not_the_targets_silence() {
    let mut call = stream();
    call.signal(1.0, 1, Signal::Content).signal(2.0, 1, Signal::Stalled).signal(52.0, 1, Signal::Resumed);
    assert_eq!(call.timed_out_at(), 81.0);
}

#[test]
fn a_pause_stops_every_timer_but_the_deadline() {
    let limits = unhedged().timeout(seconds(10.0)).deadline(seconds(500.0));
    let paused = || {
        let mut call = Call::new(plan(limits.clone(), &["a"]), |it| it.with_patience(seconds(55.0)));
        call.signal(4.0, 1, Signal::Paused);
        call
    };
    assert_eq!((paused().signal(104.0, 1, Signal::Resumed).timed_out_at(), paused().timed_out_at()), (110.0, 500.0));
}

#[test]
fn silence_after_a_whole_answer_is_a_success() {
    let mut call = stream();
    call.signal(1.0, 1, Signal::Content).signal(2.0, 1, Signal::Answered(None)).until(100.0);
    assert_eq!(call.steps(), [(0.0, "start a"), (12.0, "Answered 1")]);
    assert_eq!(call.recovery.report().outcome, Outcome::Success);
}

#[test]
fn a_write_that_was_never_sent_is_not_in_doubt() {
    let mut call = Call::new(plan(unhedged().deadline(seconds(9.0)), &["a"]).with_effect(Effect::Write), |it| it);
    assert_eq!(call.signal(0.0, 1, Signal::Queued).timed_out_at(), 9.0);
    assert_eq!(call.recovery.report().outcome, Outcome::Failure);
}

#[test]
fn a_timeout_around_a_running_write_ends_the_call_in_doubt() {
    let mut call = Call::new(plan(plain().timeout(seconds(5.0)).hedge_after(seconds(2.0)), &["a", "b"]), |it| it);
    call.signal(1.0, 1, Signal::WriteInside(true)).until(100.0);
    assert_eq!(call.steps(), [(0.0, "start a"), (5.0, "TimedOut 1")]);
    assert_eq!(call.recovery.report().outcome, Outcome::Unknown);
}

#[test]
fn a_fallback_starts_shortly_before_the_callers_own_timeout() {
    let hurried = || Call::new(plan(Settings::new(), &["a", "b"]), |it| it.with_read_timeout(seconds(5.0)));
    assert_eq!(hurried().end(4.5, 2, None).steps(), [(0.0, "start a"), (4.0, "start b"), (4.5, "Lost 1")]);
    assert_eq!(hurried().end(3.9, 1, None).steps(), [(0.0, "start a")]);

    let report = hurried().end(4.5, 1, None).recovery.report();
    assert_eq!((report.target.as_deref(), report.hedges(), report.attempts[1].cancelled), (Some("a"), 1, true));
}

#[test]
fn only_a_target_that_is_silent_for_long_is_blamed_for_the_callers_timeout() {
    for (timeout, is_excused) in [(0.001, true), (5.0, false)] {
        let mut call = Call::new(plan(Settings::new(), &["a"]), |it| it.with_read_timeout(seconds(timeout)));
        let report = call.until(100.0).recovery.report();
        assert_eq!((report.gave_up, report.attempt_count()), (Some(GaveUp::CallerTimeout), 1));
        assert_eq!(report.failures().all(|failure| failure.is(Circumstance::Deadline)), is_excused);
    }
}

#[test]
fn a_target_that_is_passed_over_never_leads_nor_ends_the_wait_for_the_primary() {
    let mut call = Call::new(plan(plain().max_retries(1).switch_after(seconds(0.0)), &["a", "b"]), |it| it);
    call.end(0.0, 1, Some(Kind::Overloaded.into())).end(0.0, 2, Some(Failure::passed_over("it has no such tool")));
    call.end(1.0, 3, Some(Kind::Overloaded.into()));
    assert_eq!(call.steps(), [(0.0, "start a"), (0.0, "start b"), (1.0, "start a")]);
    assert_eq!(call.recovery.leading_attempt(), Some(3));
}

#[test]
fn a_committed_answer_is_carried_on_only_if_the_driver_can_ask_for_the_rest() {
    for (continues, attempts, gave_up) in [(true, 2, None), (false, 1, Some(GaveUp::Committed))] {
        let mut call = Call::new(plan(plain(), &["a"]).streaming(), Recovery::with_continuation);
        call.signal(0.0, 1, Signal::Committed).end(1.0, 1, Some(Kind::Network.into()));
        call.recovery.handle_repair(continues);
        let report = call.end(3.0, 2, None).recovery.report();
        assert_eq!((report.attempt_count(), report.gave_up), (attempts, gave_up));
    }
}

fn hedged() -> Call {
    let mut call = Call::new(plan(Settings::new().hedge_after(seconds(2.0)), &["a", "b"]), Recovery::with_repair);
    call.until(2.0);
    call
}

#[test]
fn a_hang_gets_another_hedge_after_one_that_showed_life_and_then_failed() {
    let mut call = hedged();
    call.signal(3.0, 2, Signal::Progress).end(4.0, 2, Some(Kind::Overloaded.into())).until(8.0);
    assert_eq!(call.recovery.attempt_count(), 3);
}

#[test]
fn a_request_that_both_attempts_found_too_long_is_sent_again_once_it_is_mended() {
    let mut call = hedged();
    call.end(3.0, 2, Some(Kind::ContextTooLong.into())).end(3.0, 1, Some(Kind::ContextTooLong.into()));
    call.recovery.handle_repair(true);
    assert_eq!(call.until(3.0).steps().last(), Some(&(3.0, "start a")));
}

#[test]
fn content_that_a_hedge_found_blocked_is_not_offered_to_a_fallback_while_the_first_hangs() {
    let mut call = hedged();
    call.end(3.0, 2, Some(Kind::ContentBlocked.into())).until(500.0);
    assert_eq!(call.steps(), [(0.0, "start a"), (2.0, "start a")]);
}

#[test]
fn a_rule_can_put_a_refused_write_in_doubt() {
    for effect in [Effect::Write, Effect::SingleRequestWrite] {
        let mut call = Call::new(plan(plain(), &["a"]).with_effect(effect), |it| it);
        let ruled = Failure::from_status(409).unwrap().overruled_by(Kind::ServerError.into());
        let report = call.end(1.0, 1, Some(ruled)).until(100.0).recovery.report();
        assert_eq!((report.outcome, report.attempt_count()), (Outcome::Unknown, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_safe_call_that_times_out_around_a_running_write_is_not_retried() {
    let charge = Executor::new("charge", Policy::tool()).store(Store::memory());
    let quiet = tool(plain().timeout(seconds(5.0)), &["a", "b"]);
    for (order, outer) in [quiet.clone(), quiet.on_report(|_| {})].into_iter().enumerate() {
        let write = |_| charge.write(Write::new("charge", &order.into())).run(|_| pending::<Result<(), Failure>>());
        let error = outer.run(write).await.unwrap_err();
        assert_eq!((error.is_unknown(), error.report().attempt_count()), (true, 1));
    }
}

#[test]
fn an_answer_that_always_breaks_off_is_held_to_the_count_since_each_try_is_billed() {
    let mut call = Call::new(plan(Settings::new().hedge_after(None), &["a"]).streaming(), |it| it);
    for number in 1..=12 {
        let at = f64::from(number) * 40.0;
        call.signal(at, number, Signal::Content).end(at, number, Some(Kind::Network.into()));
    }
    let report = call.recovery.report();
    assert_eq!((report.attempt_count(), report.gave_up), (11, Some(GaveUp::MaxRetries)));
}
