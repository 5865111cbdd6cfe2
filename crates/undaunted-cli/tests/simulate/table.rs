//! What the default policy must achieve on long outages, hangs, noisy 429s and limits.

use crate::{at_most, ours, score};

const CALLS: f64 = 4000.0;

#[test]
fn a_long_outage_is_outlasted_with_few_probes() {
    at_most(ours("outage --fault-length 5m").failed_requests, 100.0, "five minutes");
    for scenario in ["outage", "lone-outage --seeds 10"] {
        let ours = ours(&format!("{scenario} --fault-length 1h --max-wait 2h"));
        at_most(ours.failed_requests, 400.0, scenario);
        at_most(ours.slowest_resume_s, 30.0, scenario);
    }
}

#[test]
fn a_target_that_hangs_for_everyone_is_left_for_the_fallback() {
    for flags in ["", "--stream", "--agents 20"] {
        at_most(ours(&format!("outage-fallback --fault hang {flags}")).run_time_s, 60.0, flags);
    }
}

#[test]
fn a_lone_run_loses_three_minutes_to_a_hang_and_only_once() {
    for flags in ["", "--fault-length none"] {
        let ours = ours(&format!("lone-outage --fault hang --fallbacks 1 {flags}"));
        let run_time = ours.run_time_s.unwrap();
        at_most(run_time - run_time / ours.slowdown, 180.0, flags);
    }
}

#[test]
fn scattered_hangs_cost_seconds_and_few_extra_requests() {
    for flags in ["", "--stream"] {
        let ours = ours(&format!("flaky --fault hang --share 0.05 {flags}"));
        at_most(ours.run_time_s, 70.0, flags);
        at_most(ours.requests, 1.1 * CALLS, flags);
    }
}

#[test]
fn slow_calls_are_not_taken_for_hangs() {
    for scenario in ["wide-spread", "slow-calls", "slow-calls --stream"] {
        let ours = ours(scenario);
        at_most(ours.requests, 1.02 * CALLS, scenario);
        assert_eq!(ours.fallback_answers, 0.0, "{scenario}");
    }
}

#[test]
fn hinted_429s_at_random_cost_little_more_than_their_hints() {
    for share in [0.01, 0.05, 0.1, 0.2] {
        let scenario = format!("random-429 --retry-after 1s --share {share}");
        at_most(ours(&scenario).slowdown, 1.15 * score("openai-sdk", &scenario).slowdown, &scenario);
    }
}

#[test]
fn a_limit_is_kept_to_however_it_is_announced() {
    for (flags, failed, last_finish) in [
        ("--fault 503 --retry-after none", 1200.0, 480.0),
        ("--retry-after none", 400.0, 440.0),
        ("--burst 1", 400.0, 460.0),
    ] {
        let ours = ours(&format!("rate-limit {flags}"));
        at_most(ours.failed_requests, failed, flags);
        at_most(ours.last_finish_s, last_finish, flags);
    }
    at_most(ours("rate-limit --agents 2000 --steps 5 --seeds 1").last_finish_s, 1100.0, "a crowd");
}

#[test]
fn a_token_limit_is_used_in_full_and_large_requests_get_their_turn() {
    for (scenario, refused) in [("token-limit", 0.02), ("token-limit --stream", 0.02), ("bare-token-limit", 0.1)] {
        let ours = ours(scenario);
        at_most(ours.failed_requests, refused * CALLS, scenario);
        at_most(ours.largest_wait_s, 3.0 * ours.smallest_wait_s.unwrap(), scenario);
        assert!(ours.limit_used > Some(0.9), "{scenario}: {ours:?}");
    }
}

#[test]
fn the_first_seven_scenarios_are_within_a_twentieth_of_the_first_release() {
    for (scenario, failed, run_time) in [
        ("flaky", 455.2, 40.5),
        ("random-429", 455.2, 40.5),
        ("brownout", 2558.2, 57.7),
        ("outage", 41.4, 76.4),
        ("outage-fallback", 40.4, 39.4),
        ("lone-outage", 8.0, 108.4),
        ("rate-limit", 86.0, 401.1),
    ] {
        let ours = ours(&format!("{scenario} --seeds 5"));
        at_most(ours.failed_requests, 1.05 * failed, scenario);
        at_most(ours.run_time_s, 1.05 * run_time, scenario);
    }
}
