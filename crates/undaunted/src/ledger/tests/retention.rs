use super::*;
use crate::ledger::retention::{KEEP_SETTLED, KEEP_UNSETTLED, MAX_SPENT_RECORDS};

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
