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
fn a_line_longer_than_max_wait_keeps_nearly_as_many_runs_as_fit_in_it() {
    let fit = 10.0 * 120.0 / 2000.0;
    let finished = score("undaunted", "rate-limit --agents 2000 --steps 5 --seeds 1").finished;
    assert!(finished >= 0.9 * fit, "{finished}");
}
