//! Handing a result over, taking that back, and taking a finding back.

use super::*;

#[test]
fn the_first_result_stands_whatever_a_late_run_reports() {
    let mut world = World::default();
    let first = world.call("a", explicit());
    world.resolve(&first, Resolution::Happened(Receipt::error("declined")));
    world.finish(&first, done("paid"));
    assert_eq!(world.call("b", explicit()).ruling, Ruling::Done(Receipt::error("declined")));
}

#[test]
fn a_result_that_its_caller_is_about_to_get_does_not_answer_a_new_call() {
    let mut world = World::default();
    let first = world.call("a", derived());
    world.finish(&first, done("page 2"));
    assert_eq!(world.call("a", derived()).ruling, RUN);
}

#[test]
fn a_finding_goes_to_the_repeat_although_the_first_caller_is_still_alive() {
    let mut world = World::default();
    let first = world.run(derived(), Ending::Unknown);
    world.now += 1;
    world.resolve(&first, Resolution::Happened(Receipt::new("paid")));
    assert_eq!(world.call("a", derived()).ruling, stored("paid"));
}

#[test]
fn a_delivered_result_is_kept_for_those_who_joined_a_run_that_failed() {
    let mut world = World::default();
    let first = world.call("a", derived());
    world.occupied.remove(&first.caller);
    let (mut second, mut third) = (world.call("a", derived()), world.call("a", derived()));
    world.finish(&first, Ending::Failed);
    assert_eq!(world.ask(&mut second), RUN);
    world.finish(&second, done("paid"));
    endings::deliver(&mut world.records, second.following.as_ref().unwrap());
    assert_eq!(world.ask(&mut third), stored("paid"));
}

#[test]
fn a_delivery_that_is_taken_back_leaves_the_result_for_the_repeat_and_other_writes_as_they_were() {
    let mut world = World::default();
    world.run(derived().with_call_id("1"), done("page 2"));
    let second = world.call("a", derived());
    world.finish(&second, done("page 3"));
    let delivered = world.with_record("a", &second, |record, _| Record { delivered: true, ..record.clone() });
    endings::deliver(&mut world.records, &delivered.id);
    endings::undeliver(&mut world.records, &delivered);
    assert_eq!(world.call("a", derived()).ruling, stored("page 3"));
    assert_eq!(world.call("a", derived().with_call_id("1")).ruling, stored("page 2"));
}

#[test]
fn a_reopened_write_still_holds_back_a_replay_of_its_call() {
    let mut world = World::default();
    let first = world.run(derived().with_call_id("1"), Ending::Unknown);
    world.resolve(&first, Resolution::NotHappened);
    let in_history = Record { calls: Vec::new(), ..world.records[0].clone() };
    endings::reopen(&mut world.records, &in_history, &Attribution::new("ann"), world.now).unwrap();
    world.now += DAY;
    assert_eq!(world.call("a", derived().with_call_id("1")).ruling, Ruling::Unknown);
}
