//! The same policy on other sizes, rates and latencies.

use crate::{at_most, ours, score};

#[test]
fn scattered_errors_cost_under_a_tenth_at_any_size_or_latency() {
    let workloads = [
        "--agents 3 --ramp 1s",
        "--agents 20",
        "--ramp 1s",
        "--agents 1000 --ramp 5s --seeds 1",
        "--latency 60s --ramp 1s",
        "--latency 10s --agents 1000 --steps 3 --ramp 0s",
    ];
    for scenario in workloads.iter().flat_map(|flags| ["flaky", "random-429"].map(|name| format!("{name} {flags}"))) {
        at_most(ours(&scenario).slowdown, 1.1, &scenario);
    }
}

#[test]
fn heavier_partial_faults_are_no_slower_than_with_patient_backoff() {
    for scenario in [
        "random-429 --share 0.3",
        "random-429 --agents 5 --latency 100ms --steps 200 --ramp 1s",
        "brownout --share 0.3",
        "brownout --agents 20",
        "brownout --agents 1000 --seeds 1",
    ] {
        at_most(ours(scenario).slowdown, score("patient", scenario).slowdown, scenario);
    }
}

#[test]
fn other_outages_waste_little_and_end_sooner() {
    for flags in [
        "--agents 2000 --seeds 1",
        "--agents 50 --steps 200 --latency 200ms",
        "--latency 10s",
        "--latency 60s",
        "--fault-length 100s",
        "--fault-length 100s --latency 60s",
        "--fault 429 --retry-after 5s",
    ] {
        let scenario = format!("outage {flags}");
        let (ours, patient) = (ours(&scenario), score("patient", &scenario));
        at_most(ours.failed_requests, 0.33 * patient.failed_requests, &scenario);
        at_most(ours.slowdown, patient.slowdown, &scenario);
    }
}

#[test]
fn other_rate_limits_are_used_nearly_in_full() {
    for (flags, seconds_allowed) in [
        ("--agents 50", 100.0),
        ("--agents 1000 --limit 100 --burst 100 --seeds 1", 200.0),
        ("--latency 200ms", 400.0),
        ("--ramp 120s", 400.0),
        ("--retry-after none", 400.0),
        ("--retry-after 60s --burst 600", 400.0),
    ] {
        at_most(ours(&format!("rate-limit {flags}")).last_finish_s, 1.1 * seconds_allowed, flags);
    }
}

#[test]
fn minute_long_calls_get_through_a_rate_limit_with_few_refusals() {
    let scenario = "rate-limit --latency 60s --limit 2";
    at_most(ours(scenario).failed_requests, 0.15 * score("patient", scenario).failed_requests, scenario);
}

#[test]
fn the_pace_lets_go_soon_after_a_limit_is_lifted() {
    at_most(ours("rate-limit --fault-length 10s").slowest_resume_s, 15.0, "a lifted limit");
}

#[test]
fn a_limit_on_requests_at_once_is_used_in_full_with_few_refusals() {
    // So many calls of about 1.97 s, so many at a time.
    for (flags, seconds_needed) in [("--agents 30 --slots 4 --fault 429", 295.0), ("--agents 100 --slots 20", 197.0)] {
        let ours = ours(&format!("healthy --ramp 1s {flags}"));
        at_most(ours.last_finish_s, 1.1 * seconds_needed, flags);
        at_most(ours.failed_requests, 0.15 * ours.requests, flags);
    }
}

#[test]
fn a_limit_is_found_amid_noise_and_whatever_the_requests_sizes() {
    for flags in ["--share 0.02", "--share 0.1", "--tokens 1000..100000", "--tokens 1000..100000 --headers honest"] {
        let ours = ours(&format!("bare-limit {flags}"));
        assert!(ours.limit_used > Some(0.85) && ours.failed_requests < 0.15 * ours.requests, "{flags}: {ours:?}");
    }
}

#[test]
fn a_limit_that_starts_afresh_each_minute_is_used_in_full() {
    for flags in ["--fault 429", "--fault 503 --latency 10s"] {
        let ours = ours(&format!("token-limit --window 1m --retry-after 5s --agents 100 {flags}"));
        assert!(ours.limit_used > Some(0.85) && ours.failed_requests < 0.1 * ours.requests, "{flags}: {ours:?}");
    }
}

#[test]
fn no_run_is_lost_to_a_target_that_hangs_more_often_than_hedges_can_cover() {
    assert!(ours("flaky-hang --share 0.2 --agents 50").requests > 1200.0);
}

#[test]
fn absurd_headers_do_no_harm() {
    for scenario in ["noisy-429 --agents 50", "rate-limit --agents 50"] {
        let without = ours(scenario).slowdown;
        for headers in ["empty", "random"] {
            at_most(ours(&format!("{scenario} --headers {headers}")).slowdown, 1.05 * without, headers);
        }
    }
}

#[test]
fn a_hint_far_longer_than_the_limit_behind_it_does_not_stop_everyone() {
    at_most(ours("rate-limit --agents 50 --retry-after 20s --headers honest").last_finish_s, 135.0, "a long hint");
}

#[test]
fn callers_with_a_fallback_keep_a_limited_primary_busy_without_queueing_for_it() {
    let ours = ours("rate-limit --agents 100 --fallbacks 1");
    assert!(ours.slowdown < 1.1 && ours.limit_used > Some(0.7), "{ours:?}");
}

#[test]
fn a_provider_that_slows_under_load_is_not_sent_more() {
    at_most(ours("congestion").requests, 1.02 * 4000.0, "congestion");
}
