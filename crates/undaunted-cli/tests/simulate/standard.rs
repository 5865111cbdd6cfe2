//! The default policy in each named scenario.

use crate::{at_most, ours, score};

#[test]
fn scattered_errors_and_an_outage_with_a_fallback_cost_under_a_tenth() {
    for scenario in ["flaky", "random-429", "outage-fallback"] {
        let ours = ours(scenario);
        assert!(ours.failed_requests > 0.0);
        at_most(ours.slowdown, 1.1, scenario);
    }
}

#[test]
fn a_brownout_is_no_slower_than_with_patient_backoff() {
    at_most(ours("brownout").slowdown, score("patient", "brownout").slowdown, "brownout");
}

#[test]
fn an_outage_wastes_a_third_of_patient_backoffs_requests_and_ends_sooner() {
    let (ours, patient) = (ours("outage"), score("patient", "outage"));
    at_most(ours.failed_requests, 0.33 * patient.failed_requests, "outage");
    assert!(ours.slowdown < patient.slowdown);
}

#[test]
fn a_few_runs_resume_within_max_delay_of_recovery() {
    for agents in [1, 2, 3, 5] {
        let scenario = format!("lone-outage --agents {agents} --seeds 100");
        at_most(ours(&scenario).slowest_resume_s, 30.0, &scenario);
    }
}

#[test]
fn a_rate_limit_is_used_in_full_with_few_refusals() {
    let ours = ours("rate-limit");
    at_most(ours.failed_requests, 0.05 * score("patient", "rate-limit").failed_requests, "rate-limit");
    assert!((399.0..=440.0).contains(&ours.last_finish_s.unwrap()), "{ours:?}");
}

#[test]
fn baselines_make_the_attempts_that_they_are_said_to() {
    for (strategy, attempts) in [("no-retry", 1.0), ("openai-sdk", 3.0), ("langchain", 9.0), ("breaker", 3.0)] {
        let score = score(strategy, "lone-outage");
        assert_eq!((score.finished, score.failed_requests), (0.0, attempts), "{strategy}");
    }
}

#[test]
fn a_baselines_timeout_limits_a_streams_silence_and_not_its_length() {
    let finished =
        |flags| score("openai-sdk", &format!("healthy --agents 1 --latency 15m --spread 0 {flags}")).finished;
    assert_eq!(["", "--stream"].map(finished), [0.0, 1.0]);
}

#[test]
fn without_retries_runs_finish_as_often_as_chance_says() {
    let finished = score("no-retry", "flaky --agents 2000").finished;
    assert!((finished - 0.9_f64.powi(20)).abs() < 0.01, "{finished}");
}
