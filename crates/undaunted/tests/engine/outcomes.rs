//! What counts as a success, and whose answer the caller gets.

use undaunted::driver::Outputs;
use undaunted::failure::Circumstance;
use undaunted::recovery::Signal;
use undaunted::{Effect, Failure, Kind, Outcome};

use crate::script::{plain, seconds};
use crate::stepped::{Call, plan};

fn suspect() -> Option<Failure> {
    Some(Failure::new(Kind::ServerError).with_circumstance(Circumstance::Suspect))
}

/// A call whose first answer was a poor one, and whose second attempt is running.
fn asking_again() -> Call {
    let mut call = Call::new(plan(plain().timeout(seconds(5.0)), &["a", "b"]), |it| it);
    call.end(1.0, 1, suspect());
    call
}

fn ending(call: &mut Call) -> (Outcome, Option<u32>, u32) {
    let report = call.until(100.0).recovery.report();
    (report.outcome, call.recovery.winner(), report.attempt_count())
}

#[test]
fn a_poor_answer_is_asked_for_once_more_and_stands_if_that_fails() {
    for (second, winner) in [(None, 2), (suspect(), 2), (Some(Kind::Overloaded.into()), 1)] {
        assert_eq!(ending(asking_again().end(2.0, 2, second)), (Outcome::Success, Some(winner), 2));
    }
}

#[test]
fn the_poor_answer_is_what_is_handed_over_and_not_the_later_error() {
    let (mut call, mut outputs) = (asking_again(), Outputs::default());
    outputs.keep(&call.recovery, 1, 0, Some("poor"));
    call.end(2.0, 2, Some(Kind::Overloaded.into()));
    outputs.keep(&call.recovery, 2, 0, Some("overloaded"));
    assert_eq!(outputs.take(&call.recovery), Some("poor"));
}

#[test]
fn a_poor_answer_does_not_cover_for_one_that_broke_off_in_front_of_the_caller() {
    let mut call = asking_again();
    call.signal(2.0, 2, Signal::Committed).end(3.0, 2, Some(Kind::Network.into()));
    assert_eq!(ending(&mut call), (Outcome::Failure, None, 2));
}

#[test]
fn a_poor_answer_does_not_cover_for_a_write_in_doubt() {
    let mut call = asking_again();
    assert_eq!(ending(call.signal(2.0, 2, Signal::WriteInside(true))), (Outcome::Unknown, None, 2));
}

#[test]
fn a_poor_answer_is_final_if_it_was_shown_or_no_retry_is_left() {
    for (retries, signal) in [(2, Signal::Committed), (0, Signal::Content)] {
        let mut call = Call::new(plan(plain().max_retries(retries), &["a"]), |it| it);
        assert_eq!(ending(call.signal(0.0, 1, signal).end(1.0, 1, suspect())), (Outcome::Success, Some(1), 1));
    }
}

#[test]
fn an_answer_that_the_provider_ended_early_is_the_callers_with_a_remark() {
    let truncated = Failure::new(Kind::OutputTruncated).with_circumstance(Circumstance::Answered);
    let mut call = Call::new(plan(plain(), &["a", "b"]), |it| it);
    assert_eq!(ending(call.end(1.0, 1, Some(truncated.clone()))), (Outcome::Success, Some(1), 1));
    assert_eq!(Vec::from_iter(call.recovery.report().failures()), [&truncated]);
}

#[test]
fn a_cancellation_puts_only_a_write_that_is_out_in_doubt() {
    for (effect, signal, outcome) in [
        (Effect::Write, Signal::Sent, Outcome::Unknown),
        (Effect::Write, Signal::Queued, Outcome::Cancelled),
        (Effect::Safe, Signal::Sent, Outcome::Cancelled),
    ] {
        let mut call = Call::new(plan(plain(), &["a"]).with_effect(effect), |it| it);
        call.signal(0.0, 1, signal);
        call.recovery.cancel(call.now);
        let report = call.recovery.report();
        assert_eq!(report.outcome, outcome);
        assert!(report.to_string().ends_with("s  cancelled"), "{report}");
    }
}

#[test]
fn a_write_that_succeeded_is_not_reported_as_cancelled_afterwards() {
    let mut call = Call::new(plan(plain(), &["a"]).with_effect(Effect::Write), |it| it);
    call.end(1.0, 1, None);
    call.recovery.cancel(call.now);
    assert_eq!(call.recovery.report().outcome, Outcome::Success);
}

#[test]
fn a_printed_report_calls_only_the_winner_ok() {
    let mut call = Call::new(plan(plain().hedge_after(seconds(2.0)), &["a"]), |it| it);
    let printed = call.end(3.0, 2, None).recovery.report().to_string();
    let endings = Vec::from_iter(printed.lines().skip(1).filter_map(|line| line.rsplit("  ").next()));
    assert_eq!(endings, ["cancelled", "ok (hedge)"]);
}

#[test]
fn a_success_with_a_changed_request_says_so() {
    let mut call = Call::new(plan(plain(), &["a"]), |it| it);
    let report = call.signal(0.0, 1, Signal::Changed("dropped 2 turns".into())).end(1.0, 1, None).recovery.report();
    assert_eq!(report.attempts[0].changes, ["dropped 2 turns"]);
}
