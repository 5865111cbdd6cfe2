//! Each way in which a request can be sent again, and what closes it to a write.

use undaunted::failure::Circumstance;
use undaunted::recovery::{GaveUp, Recovery, Signal};
use undaunted::{Action, Delivery, Effect, Failure, Kind, Outcome, Plan};

use crate::script::{plain, seconds};
use crate::stepped::{Call, plan};

/// A plan of each kind, and whether its request may go again although it has not failed.
fn plans() -> [(Plan, bool); 4] {
    let safe = || plan(plain().hedge_after(seconds(20.0)), &["a", "b"]);
    [
        (safe(), true),
        (safe().stateful(), false),
        (safe().with_effect(Effect::Write), false),
        (safe().with_effect(Effect::SingleRequestWrite), false),
    ]
}

fn attempts(call: &mut Call, at: f64) -> u32 {
    call.until(at).recovery.attempt_count()
}

#[test]
fn a_silent_write_never_gets_a_second_attempt_beside_it() {
    for (plan, is_repeatable) in plans() {
        assert_eq!(attempts(&mut Call::new(plan, |it| it), 21.0), 1 + u32::from(is_repeatable));
    }
}

#[test]
fn a_writes_poor_answer_is_not_asked_for_again() {
    let suspect = Failure::new(Kind::ServerError).with_circumstance(Circumstance::Suspect);
    for (plan, is_repeatable) in plans() {
        let mut call = Call::new(plan, |it| it);
        assert_eq!(attempts(call.end(1.0, 1, Some(suspect.clone())), 10.0), 1 + u32::from(is_repeatable));
    }
}

#[test]
fn a_writes_broken_answer_is_not_carried_on() {
    for (plan, is_repeatable) in plans() {
        let mut call = Call::new(plan.deduplicated(), Recovery::with_continuation);
        call.signal(0.0, 1, Signal::Committed).end(1.0, 1, Some(Kind::Network.into())).recovery.handle_repair(true);
        assert_eq!(attempts(&mut call, 10.0), 1 + u32::from(is_repeatable));
    }
}

#[test]
fn an_answer_is_carried_on_three_times_at_most() {
    let mut call = Call::new(plan(plain().max_retries(9), &["a"]), Recovery::with_continuation);
    for number in 1..=5 {
        let at = f64::from(number) * 20.0;
        call.signal(at, number, Signal::Committed).end(at, number, Some(Kind::Network.into()));
        call.recovery.handle_repair(true);
        call.until(at + 10.0);
    }
    assert_eq!((call.recovery.attempt_count(), call.recovery.report().gave_up), (4, Some(GaveUp::Committed)));
}

#[test]
fn a_refusal_that_nobody_understands_does_not_send_a_write_to_a_fallback() {
    let refusal = Failure::new(Kind::Other).with_delivery(Delivery::Refused).with_action(Action::Switch);
    for (effect, failure, expected) in [
        (Effect::SingleRequestWrite, refusal.clone().as_guess(), 1),
        (Effect::SingleRequestWrite, refusal.clone(), 2),
        (Effect::Safe, refusal.as_guess(), 2),
    ] {
        let mut call = Call::new(plan(plain(), &["a", "b"]).with_effect(effect), |it| it);
        assert_eq!(attempts(call.end(1.0, 1, Some(failure)), 10.0), expected, "{effect:?}");
    }
}

#[test]
fn a_key_that_stops_working_sends_only_a_safe_call_to_a_fallback() {
    for (effect, expected) in [(Effect::Safe, 2), (Effect::SingleRequestWrite, 1)] {
        let plan = plan(plain(), &["a", "b"]).with_effect(effect);
        Call::new(plan.clone(), |it| it).end(1.0, 1, None);
        let mut call = Call::new(plan, |it| it);
        assert_eq!(attempts(call.end(1.0, 1, Failure::from_status(401)), 10.0), expected, "{effect:?}");
    }
}

#[test]
fn a_call_whose_answer_reached_its_caller_cannot_be_tried_again() {
    for failure in [None, Some(Failure::new(Kind::Network))] {
        let mut call = Call::new(plan(plain(), &["a"]), |it| it);
        if failure.is_some() {
            call.recovery.commit();
        }
        call.end(1.0, 1, failure);
        call.recovery.try_again(call.now);
        assert_eq!(attempts(&mut call, 10.0), 1);
    }
}

#[test]
fn a_write_that_its_driver_times_out_is_in_doubt() {
    let mut call = Call::new(plan(plain(), &["a", "b"]).with_effect(Effect::Write), |it| it);
    assert_eq!(call.recovery.plan().effect(), Effect::Write);
    call.recovery.handle_timeout(call.now);
    assert!(!call.recovery.is_running(1));
    assert_eq!((attempts(&mut call, 10.0), call.recovery.report().outcome), (1, Outcome::Unknown));
}
