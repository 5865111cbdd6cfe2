//! What `/metrics` counts. Labels come only from the configuration, so no client can make them grow.

use std::convert::Infallible;
use std::time::Duration;

use metrics::{Counter, Gauge, Histogram, counter, describe_counter, describe_gauge, describe_histogram};
use metrics::{gauge, histogram, with_local_recorder};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusRecorder};
use miette::IntoDiagnostic;
use undaunted::gate::{Circuit, GateStatus};
use undaunted::{Outcome, Report};

use crate::config;
use crate::status_page::TargetView;

const SECONDS: &[f64] = &[0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0, 600.0];

pub(super) struct Metrics(PrometheusRecorder);

/// How things stand at a scrape.
pub(super) struct Readings {
    pub(super) gates: Vec<(String, GateStatus)>,
    pub(super) targets: Vec<TargetView>,
    /// `None` if the ledger could not be read.
    pub(super) unknown_writes: Option<usize>,
    pub(super) calls_in_progress: usize,
    pub(super) held_bytes: usize,
}

/// The series that a healthy call touches, looked up once.
pub(super) struct RouteMetrics {
    successes: Counter,
    recovered: Counter,
    hedges: Counter,
    guesses: Counter,
    good_attempts: Vec<Counter>,
    tokens: [Counter; 3],
    duration: Histogram,
    // Gauges, because this library's counters hold only whole numbers.
    waited: Gauge,
    cost: Gauge,
}

impl Metrics {
    pub(super) fn new() -> miette::Result<Self> {
        let recorder = PrometheusBuilder::new().set_buckets(SECONDS).into_diagnostic()?.build_recorder();
        with_local_recorder(&recorder, || {
            describe_counter!("undaunted_calls_total", "Calls that have ended.");
            describe_counter!("undaunted_recovered_total", "Calls that succeeded after more than one attempt.");
            describe_counter!("undaunted_attempts_total", "Attempts, by failure kind or `ok`.");
            describe_counter!("undaunted_hedges_total", "Attempts started beside one that was overdue.");
            describe_counter!("undaunted_guesses_total", "Responses that no rule recognised.");
            describe_counter!("undaunted_refusals_total", "Requests that the proxy itself turned away.");
            describe_counter!("undaunted_tokens_total", "Tokens used. Cached input is part of input.");
            describe_histogram!("undaunted_call_duration_seconds", "How long calls took, waits included.");
            describe_gauge!("undaunted_waited_seconds", "All time spent in backoff or at a gate.");
            describe_gauge!("undaunted_cost", "All cost, on targets that have prices.");
            describe_gauge!("undaunted_last_reload_successful", "0 if the latest configuration was refused.");
            gauge!("undaunted_last_reload_successful").set(1);
        });
        Ok(Self(recorder))
    }

    pub(super) fn for_route(&self, route: &config::Route) -> RouteMetrics {
        let name = || route.name.clone();
        with_local_recorder(&self.0, || RouteMetrics {
            successes: calls(&route.name, Outcome::Success),
            recovered: counter!("undaunted_recovered_total", "route" => name()),
            hedges: counter!("undaunted_hedges_total", "route" => name()),
            guesses: counter!("undaunted_guesses_total", "route" => name()),
            good_attempts: route.targets.iter().map(|target| attempts(&route.name, &target.name, "ok")).collect(),
            tokens: ["input", "cached_input", "output"]
                .map(|kind| counter!("undaunted_tokens_total", "route" => name(), "kind" => kind)),
            duration: histogram!("undaunted_call_duration_seconds", "route" => name()),
            waited: gauge!("undaunted_waited_seconds", "route" => name()),
            cost: gauge!("undaunted_cost", "route" => name()),
        })
    }

    pub(super) fn count_call(&self, series: &RouteMetrics, report: &Report) {
        if report.outcome == Outcome::Success {
            series.successes.increment(1);
            if report.attempt_count() > 1 {
                series.recovered.increment(1);
            }
        } else {
            with_local_recorder(&self.0, || calls(&report.operation, report.outcome).increment(1));
        }
        for attempt in &report.attempts {
            if attempt.hedge {
                series.hedges.increment(1);
            }
            if attempt.failure.as_ref().is_some_and(|failure| failure.guessed) {
                series.guesses.increment(1);
            }
            let result = match &attempt.failure {
                Some(failure) => failure.kind.as_str(),
                None if attempt.cancelled => "cancelled",
                None => {
                    series.good_attempts[attempt.target_index].increment(1);
                    continue;
                }
            };
            with_local_recorder(&self.0, || attempts(&report.operation, &attempt.target, result).increment(1));
        }
        if let Some(usage) = report.usage {
            let counts = [usage.input_tokens, usage.cached_input_tokens, usage.output_tokens];
            series.tokens.iter().zip(counts).for_each(|(tokens, count)| tokens.increment(count));
        }
        series.duration.record(report.latency);
        series.waited.increment(report.waited);
        series.cost.increment(report.cost.unwrap_or_default());
    }

    pub(super) fn count_refusal(&self, code: &'static str) {
        with_local_recorder(&self.0, || counter!("undaunted_refusals_total", "code" => code).increment(1));
    }

    pub(super) fn note_reload(&self, is_successful: bool) {
        with_local_recorder(&self.0, || gauge!("undaunted_last_reload_successful").set(u8::from(is_successful)));
    }

    pub(super) fn render(&self, readings: &Readings) -> String {
        // A recorder never forgets a series, and a target's state is to go when it changes.
        let fresh = PrometheusBuilder::new().build_recorder();
        with_local_recorder(&fresh, || readings.record());
        self.0.handle().render() + &fresh.handle().render()
    }

    /// Folds samples into their buckets. They would otherwise pile up for as long as nobody scrapes.
    pub(super) async fn keep_up(&self) -> Infallible {
        loop {
            tokio::time::sleep(Duration::from_secs(5)).await;
            self.0.handle().run_upkeep();
        }
    }
}

impl Readings {
    fn record(&self) {
        describe_gauge!("undaunted_calls_in_progress", "Calls that are sending or waiting.");
        describe_gauge!("undaunted_held_bytes", "Bytes of requests and responses held in memory.");
        describe_gauge!("undaunted_gates", "Gates, by state.");
        describe_gauge!("undaunted_target_state", "1 for the state that each target is in.");
        describe_gauge!("undaunted_target_waiting", "Callers waiting for each target.");
        describe_gauge!("undaunted_ledger_readable", "0 if the unknown writes could not be listed.");
        describe_gauge!("undaunted_unknown_writes", "Writes that are waiting to be settled.");
        gauge!("undaunted_calls_in_progress").set(self.calls_in_progress as f64);
        gauge!("undaunted_held_bytes").set(self.held_bytes as f64);
        for (state, circuit) in [("closed", Circuit::Closed), ("open", Circuit::Open), ("half_open", Circuit::HalfOpen)]
        {
            let count = self.gates.iter().filter(|(_, status)| status.circuit == circuit).count();
            gauge!("undaunted_gates", "state" => state).set(count as f64);
        }
        for target in &self.targets {
            let Some(route) = &target.route else { continue };
            let labels =
                [("route", route.clone()), ("target", target.name.clone()), ("state", target.state.as_str().into())];
            gauge!("undaunted_target_state", &labels[..]).set(1);
            gauge!("undaunted_target_waiting", &labels[..2]).set(target.waiting as f64);
        }
        gauge!("undaunted_ledger_readable").set(u8::from(self.unknown_writes.is_some()));
        self.unknown_writes.inspect(|count| gauge!("undaunted_unknown_writes").set(*count as f64));
    }
}

fn calls(route: &str, outcome: Outcome) -> Counter {
    counter!("undaunted_calls_total", "route" => route.to_owned(), "outcome" => outcome.as_str())
}

fn attempts(route: &str, target: &str, result: &'static str) -> Counter {
    counter!("undaunted_attempts_total", "route" => route.to_owned(), "target" => target.to_owned(), "result" => result)
}
