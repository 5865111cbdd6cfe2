//! A call that runs long after it was made, as when it waits for an approval.

use super::*;

const HOLD: Millis = 10 * 60 * 1000;
const WEEKEND: Millis = 3 * DAY;

#[test]
fn a_repeat_made_within_the_hold_stays_refused() {
    let mut world = World::default();
    world.run(derived().with_call_id("1"), Ending::Unknown);
    world.now += WEEKEND;
    assert_eq!(world.call_made_at(HOLD - 1, "a", derived().with_call_id("2")).ruling, Ruling::Unknown);
    assert_eq!(world.call_made_at(HOLD, "a", derived().with_call_id("3")).ruling, RUN);
}

#[test]
fn a_waiting_repeat_follows_what_was_found_out_meanwhile() {
    let happened = Resolution::Happened(Receipt::new("paid"));
    for (resolution, ruling) in [(happened, Ruling::Done(Receipt::without_result())), (Resolution::NotHappened, RUN)] {
        let mut world = World::default();
        let first = world.run(derived().with_call_id("1"), Ending::Unknown);
        world.now += HOLD;
        world.resolve(&first, resolution);
        world.now += WEEKEND;
        assert_eq!(world.call_made_at(1, "a", derived().with_call_id("2")).ruling, ruling);
    }
}

#[test]
fn a_waiting_repeat_does_not_run_because_another_was_given_the_late_result() {
    let mut world = World::default();
    let first = world.call("a", derived().with_call_id("1"));
    world.occupied.remove(&first.caller);
    world.now += 2000;
    world.finish(&first, done("paid"));
    assert_eq!(world.call("a", derived().with_call_id("3")).ruling, stored("paid"));
    assert_eq!(world.call_made_at(1000, "a", derived().with_call_id("2")).ruling, stored("paid"));
    assert_eq!(world.call("a", derived().with_call_id("4")).ruling, RUN);
}

#[test]
fn a_key_that_was_in_force_when_a_call_was_made_still_names_its_write() {
    let mut world = World::default();
    world.run(explicit().with_call_id("1"), done("paid"));
    world.now += WEEKEND;
    let late = world.call_made_at(DAY - 1, "a", explicit().with_call_id("2"));
    assert_eq!(late.ruling, Ruling::Done(Receipt::without_result()));
}

#[test]
fn two_calls_made_together_are_two_writes_however_late_the_second_runs() {
    let mut world = World::default();
    world.now += 1000;
    world.run(derived().with_call_id("1"), done("page 2"));
    assert_eq!(world.call_made_at(0, "a", derived().with_call_id("2")).ruling, RUN);
}
