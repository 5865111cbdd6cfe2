use std::time::Duration;

use super::*;
use crate::ledger::retention::{KEEP_CALLS, KEEP_SETTLED, KEEP_UNSETTLED, MAX_SPENT_RECORDS};

#[test]
fn a_result_is_kept_for_a_day_and_an_unknown_write_for_a_month() {
    for (ending, kept) in [(done("paid"), KEEP_SETTLED), (Ending::Unknown, KEEP_UNSETTLED)] {
        let mut world = World::default();
        world.run(explicit(), ending);
        world.now += kept - 1;
        assert_ne!(world.call("a", explicit()).ruling, RUN);
        world.now += 1;
        assert_eq!(world.call("a", explicit()).ruling, RUN);
    }
}

#[test]
fn a_conversations_call_is_remembered_for_90_days_without_its_result() {
    let forgotten = Ruling::Done(Receipt::without_result());
    for write in [derived().with_call_id("1"), explicit().with_call_id("1")] {
        for (ending, ruling) in [(done("paid"), &forgotten), (Ending::Unknown, &Ruling::Unknown)] {
            let mut world = World::default();
            world.run(write.clone(), ending);
            world.now += KEEP_CALLS - 1;
            assert_eq!(world.call("a", write.clone()).ruling, *ruling);
            world.now += 1;
            assert_eq!(world.call("a", write.clone()).ruling, RUN);
        }
    }
}

#[test]
fn a_key_that_has_lapsed_names_a_new_write_while_the_old_call_stays_done() {
    let mut world = World::default();
    world.run(explicit().with_call_id("1"), done("first"));
    world.now += KEEP_SETTLED;
    world.run(explicit().with_call_id("2"), done("second"));
    assert_eq!(world.call("a", explicit().with_call_id("1")).ruling, Ruling::Done(Receipt::without_result()));
    assert_eq!(world.call("a", explicit().with_call_id("3")).ruling, stored("second"));
}

#[test]
fn keep_for_sets_how_long_a_key_and_its_result_last() {
    for kept in [1000, 365 * DAY] {
        let mut world = World::default();
        world.run(explicit().with_keep_for(Duration::from_millis(kept)), done("paid"));
        world.now += kept - 1;
        assert_eq!(world.call("a", explicit()).ruling, stored("paid"));
        world.now += 1;
        assert_eq!(world.call("a", explicit()).ruling, RUN);
    }
}

#[test]
fn a_short_keep_for_does_not_release_a_write_in_doubt() {
    let mut world = World::default();
    world.run(explicit().with_keep_for(Duration::ZERO), Ending::Unknown);
    world.now += KEEP_UNSETTLED - 1;
    assert_eq!(world.call("a", explicit()).ruling, Ruling::Unknown);
}

#[test]
fn a_result_too_large_to_keep_still_marks_the_write_as_done() {
    let mut world = World::default();
    world.run(explicit(), done(&"x".repeat(Receipt::MAX_RESULT + 1)));
    assert_eq!(world.call("a", explicit()).ruling, Ruling::Done(Receipt::without_result()));
}

#[test]
fn one_call_repeated_without_end_keeps_its_records_bounded() {
    let mut world = World::default();
    let page = "x".repeat(Receipt::MAX_RESULT / 10);
    let click = |number: usize| derived().with_call_id(number.to_string());
    let last = 2 * MAX_SPENT_RECORDS;
    for number in 0..=last {
        world.run(click(number), done(&page));
    }
    assert_eq!(world.call("a", click(last)).ruling, stored(&page));
    assert_eq!(world.call("a", click(last - 10)).ruling, Ruling::Done(Receipt::without_result()));
    assert_eq!(world.records.len(), MAX_SPENT_RECORDS);
}

#[test]
fn a_result_that_nobody_has_had_outlasts_any_number_that_were_delivered() {
    let mut world = World::default();
    let first = world.call("a", derived());
    world.finish(&first, done("paid"));
    for number in 0..=MAX_SPENT_RECORDS {
        world.run(derived().with_call_id(number.to_string()), done("other"));
    }
    world.occupied.remove(&first.caller);
    assert_eq!(world.call("a", derived()).ruling, stored("paid"));
}

#[test]
fn records_are_kept_for_the_times_that_the_manual_promises() {
    let hours = [KEEP_SETTLED, KEEP_UNSETTLED, KEEP_CALLS].map(Duration::from_millis);
    assert_eq!(hours, [24, 30 * 24, 90 * 24].map(Duration::from_hours));
}
