use super::*;
use crate::ledger::presence::LEASE;
use crate::ledger::retention::KEEP_SETTLED;

#[test]
fn a_repeat_joins_the_run_and_every_later_one_gets_its_result() {
    let mut world = World::default();
    let first = world.call("a", explicit());
    let mut second = world.call("b", explicit());
    assert_eq!((&first.ruling, &second.ruling), (&RUN, &Ruling::Wait));
    world.finish(&first, done("paid"));
    assert_eq!(world.ask(&mut second), stored("paid"));
    assert_eq!(world.call("a", explicit()).ruling, stored("paid"));
}

#[test]
fn other_arguments_are_a_conflict_unless_the_write_failed() {
    let other = || Write::new("charge", &json!({"cents": 6})).with_key("order-1");
    for (ending, ruling) in
        [(done("paid"), Ruling::Conflict), (Ending::Unknown, Ruling::Reworded), (Ending::Failed, RUN)]
    {
        let mut world = World::default();
        world.run(explicit(), ending);
        assert_eq!(world.call("a", other()).ruling, ruling);
    }
}

#[test]
fn when_a_run_fails_only_one_of_those_who_joined_it_runs() {
    let mut world = World::default();
    let first = world.call("a", explicit());
    let (mut second, mut third) = (world.call("b", explicit()), world.call("c", explicit()));
    world.finish(&first, Ending::Failed);
    assert_eq!((world.ask(&mut second), world.ask(&mut third)), (RUN, Ruling::Wait));
}

#[test]
fn a_lapsed_lease_means_unknown_until_its_runner_is_heard_from() {
    let mut world = World::default();
    world.call("a", explicit());
    world.now += LEASE + 1;
    assert_eq!(world.call("b", explicit()).ruling, Ruling::Unknown);
    world.heartbeat("a");
    assert_eq!(world.call("b", explicit()).ruling, Ruling::Wait);
}

#[test]
fn a_dropped_lease_means_unknown_to_everyone() {
    let mut world = World::default();
    let first = world.call("a", explicit());
    world.occupied.remove(&first.runner);
    assert_eq!(world.call("a", explicit()).ruling, Ruling::Unknown);
    world.heartbeat("a");
    assert_eq!(world.call("b", explicit()).ruling, Ruling::Unknown);
}

#[test]
fn an_unknown_write_is_held_for_longer_than_a_result_is_kept() {
    let mut world = World::default();
    world.run(explicit(), Ending::Unknown);
    world.now += 2 * KEEP_SETTLED;
    assert_eq!(world.call("a", explicit()).ruling, Ruling::Unknown);
}

#[test]
fn did_not_happen_does_not_count_while_the_write_is_running() {
    let mut world = World::default();
    let first = world.call("a", explicit());
    assert!(!world.resolve(&first, Resolution::NotHappened));
    world.now += LEASE + 1;
    assert!(world.resolve(&first, Resolution::NotHappened));
    assert_eq!(world.call("b", explicit()).ruling, RUN);
}

#[test]
fn a_late_result_overrules_a_person_and_a_later_failure() {
    let mut world = World::default();
    let first = world.call("a", explicit());
    world.now += LEASE + 1;
    world.resolve(&first, Resolution::NotHappened);
    let second = world.call("b", explicit());
    assert!(world.finish(&first, done("paid")), "the contradiction is reported");
    world.finish(&second, Ending::Failed);
    assert_eq!(world.call("c", explicit()).ruling, stored("paid"));
}

#[test]
fn a_late_failure_does_not_clear_the_run_that_took_over() {
    let mut world = World::default();
    let first = world.call("a", explicit());
    world.now += LEASE + 1;
    world.resolve(&first, Resolution::NotHappened);
    world.call("b", explicit());
    world.finish(&first, Ending::Failed);
    assert_eq!(world.call("c", explicit()).ruling, Ruling::Wait);
}

#[test]
fn a_late_result_fills_in_what_a_person_could_not_supply() {
    let mut world = World::default();
    let first = world.call("a", explicit());
    world.resolve(&first, Resolution::Happened(Receipt::without_result()));
    assert!(!world.finish(&first, done("paid")));
    assert_eq!(world.call("b", explicit()).ruling, stored("paid"));
}

#[test]
fn only_its_continuation_re_enters_a_suspended_write() {
    let mut world = World::default();
    world.run(explicit(), Ending::Suspended(Write::continuation(b"token")));
    assert_eq!(world.call("a", explicit()).ruling, Ruling::Suspended);
    assert_eq!(world.call("a", explicit().continuing("other")).ruling, Ruling::Suspended);
    assert_eq!(world.call("a", explicit().continuing("token")).ruling, RUN);
    assert_eq!(world.call("a", explicit().continuing("token")).ruling, Ruling::Wait);
}

#[test]
fn an_unknown_write_goes_again_only_to_the_same_deduplicating_receiver_and_within_a_day() {
    let to = |receiver: &str| {
        let mut write = explicit();
        write.receiver = Some(receiver.to_owned());
        write
    };
    let mut world = World::default();
    world.run(to("A"), Ending::Unknown);
    assert_eq!(world.call("a", explicit()).ruling, Ruling::Unknown);
    assert_eq!(world.call("a", to("B")).ruling, Ruling::Unknown);
    let again = world.call("a", to("A"));
    assert_eq!(again.ruling, Ruling::Run { in_doubt: true });
    world.finish(&again, Ending::Unknown);
    world.now += KEEP_SETTLED;
    assert_eq!(world.call("a", to("A")).ruling, Ruling::Unknown);
}

#[test]
fn a_late_failure_does_not_clear_a_later_run_in_the_same_process() {
    let mut world = World::default();
    let first = world.call("a", explicit());
    world.occupied.remove(&first.runner);
    world.heartbeat("a");
    world.resolve(&first, Resolution::NotHappened);
    assert_eq!(world.call("a", explicit()).ruling, RUN);
    world.finish(&first, Ending::Failed);
    assert_eq!(world.call("b", explicit()).ruling, Ruling::Wait);
}

#[test]
fn numbers_too_large_for_a_float_to_tell_apart_are_other_arguments() {
    let pairs = [(json!(1_u64 << 53), json!((1_u64 << 53) + 1)), (json!(i64::MAX), json!(2_f64.powi(63)))];
    for (account, other) in pairs {
        let mut world = World::default();
        world.run(Write::new("charge", &account).with_key("order-1"), done("paid"));
        assert_eq!(world.call("a", Write::new("charge", &other).with_key("order-1")).ruling, Ruling::Conflict);
    }
}
