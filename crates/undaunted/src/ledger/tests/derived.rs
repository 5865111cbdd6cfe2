use super::*;
use crate::ledger::presence::LEASE;
use crate::ledger::retention::MAX_CALL_IDS;

const HOLD: Millis = 10 * 60 * 1000;

#[test]
fn a_delivered_success_leaves_nothing_behind() {
    let mut world = World::default();
    world.run(derived(), done("page 2"));
    assert!(world.records.is_empty());
}

#[test]
fn a_call_made_while_the_first_caller_still_waits_is_a_new_write() {
    let mut world = World::default();
    let (first, second) = (world.call("a", derived()), world.call("a", derived()));
    assert_eq!(second.ruling, RUN);
    assert_ne!(first.following, second.following);
}

#[test]
fn an_undelivered_result_is_handed_out_once() {
    let mut world = World::default();
    let first = world.call("a", derived());
    world.occupied.remove(&first.caller);
    world.finish(&first, done("paid"));
    assert_eq!(world.call("a", derived()).ruling, stored("paid"));
    assert_eq!(world.call("a", derived()).ruling, RUN);
}

#[test]
fn everyone_who_joined_an_abandoned_run_gets_its_result() {
    let mut world = World::default();
    let first = world.call("a", derived());
    world.occupied.remove(&first.caller);
    let (mut second, mut third) = (world.call("a", derived()), world.call("a", derived()));
    assert_eq!((&second.ruling, &third.ruling), (&Ruling::Wait, &Ruling::Wait));
    world.finish(&first, done("paid"));
    assert_eq!((world.ask(&mut second), world.ask(&mut third)), (stored("paid"), stored("paid")));
}

#[test]
fn two_abandoned_runs_are_joined_by_one_repeat_each() {
    let mut world = World::default();
    let abandoned = [world.call("a", derived()), world.call("a", derived())];
    world.occupied.retain(|token| abandoned.iter().all(|call| call.caller != *token));
    for call in &abandoned {
        assert_eq!(world.call("a", derived()).following, call.following);
    }
}

#[test]
fn another_process_must_show_that_it_is_alive_before_a_repeat_counts_as_new() {
    let mut world = World::default();
    world.call("a", derived());
    let mut second = world.call("b", derived());
    assert_eq!(second.ruling, Ruling::Wait);
    world.heartbeat("a");
    assert_eq!(world.ask(&mut second), RUN);
}

#[test]
fn a_repeat_never_runs_beside_a_process_that_was_killed() {
    let mut world = World::default();
    world.call("a", derived());
    let mut second = world.call("b", derived());
    world.now += LEASE;
    assert_eq!(world.ask(&mut second), Ruling::Wait);
    world.now += 1;
    assert_eq!(world.ask(&mut second), Ruling::Unknown);
}

#[test]
fn a_process_known_to_have_ended_makes_its_write_unknown_at_once() {
    let mut world = World::default();
    world.call("a", derived());
    world.ended.insert("a");
    assert_eq!(world.call("b", derived()).ruling, Ruling::Unknown);
}

#[test]
fn a_result_recorded_by_a_process_that_died_before_delivering_it_goes_to_the_repeat() {
    let mut world = World::default();
    let first = world.call("a", derived());
    world.finish(&first, done("paid"));
    world.ended.insert("a");
    assert_eq!(world.call("b", derived()).ruling, stored("paid"));
}

#[test]
fn after_the_hold_a_repeat_is_deliberate_and_is_not_owed_the_first_writes_result() {
    let mut world = World::default();
    let first = world.run(derived(), Ending::Unknown);
    world.now += HOLD - 1;
    assert_eq!(world.call("a", derived()).ruling, Ruling::Unknown);
    world.now += 1;
    world.run(derived(), done("paid"));
    assert!(world.resolve(&first, Resolution::Happened(Receipt::without_result())));
    assert_eq!(world.call("a", derived()).ruling, RUN);
}

#[test]
fn a_replayed_call_gets_its_result_while_a_new_call_runs() {
    let mut world = World::default();
    world.run(derived().with_call_id("1"), done("page 2"));
    world.run(derived().with_call_id("2"), done("page 3"));
    assert_eq!(world.call("b", derived().with_call_id("1")).ruling, stored("page 2"));
}

#[test]
fn a_replayed_call_is_never_taken_as_deliberate() {
    let mut world = World::default();
    world.run(derived().with_call_id("1"), Ending::Unknown);
    assert_eq!(world.call("a", derived().with_call_id("2")).ruling, Ruling::Unknown);
    world.now += 2 * HOLD;
    for id in ["1", "2"] {
        assert_eq!(world.call("a", derived().with_call_id(id)).ruling, Ruling::Unknown);
    }
}

#[test]
fn a_replay_of_a_failed_call_respects_an_unknown_write_that_came_after_it() {
    let mut world = World::default();
    let first = world.call("a", derived().with_call_id("1"));
    world.finish(&first, Ending::Failed);
    world.run(derived().with_call_id("2"), Ending::Unknown);
    assert_eq!(world.call("a", derived().with_call_id("1")).ruling, Ruling::Unknown);
}

#[test]
fn a_suspended_write_is_re_entered_by_its_call_id_or_token_and_by_no_other_call() {
    for continuation in [derived().with_call_id("1"), derived().continuing("token")] {
        let mut world = World::default();
        let first = world.run(derived().with_call_id("1"), Ending::Suspended(Write::continuation(b"token")));
        assert_ne!(world.call("a", derived().with_call_id("2")).following, first.following);
        let resumed = world.call("a", continuation);
        assert_eq!((resumed.ruling, resumed.following), (RUN, first.following));
    }
}

#[test]
fn the_hold_on_a_long_write_counts_from_when_its_process_was_last_heard() {
    let mut world = World::default();
    world.call("a", derived());
    world.now += 2 * HOLD;
    world.heartbeat("a");
    world.now += HOLD - 1;
    assert_eq!(world.call("b", derived()).ruling, Ruling::Unknown);
}

#[test]
fn a_call_that_is_replayed_many_times_leaves_room_to_remember_another() {
    let mut world = World::default();
    world.run(derived().with_call_id("1"), Ending::Unknown);
    for id in std::iter::repeat_n("1", MAX_CALL_IDS).chain(["2"]) {
        world.call("a", derived().with_call_id(id));
    }
    world.now += HOLD;
    assert_eq!(world.call("a", derived().with_call_id("2")).ruling, Ruling::Unknown);
}
