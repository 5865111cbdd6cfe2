//! `undaunted simulate`, and what it shows of the default policy.

mod command;
mod sockets;
mod standard;
mod sweep;
mod table;
mod upstream;
mod variations;

use std::path::Path;
use std::process::{Command, Output};

use serde::Deserialize;

const UNDAUNTED: &str = env!("CARGO_BIN_EXE_undaunted");

fn simulate_in(directory: &Path, arguments: &str) -> Output {
    Command::new(UNDAUNTED).current_dir(directory).arg("simulate").args(arguments.split_whitespace()).output().unwrap()
}

fn simulate(arguments: &str) -> Output {
    simulate_in(tempfile::tempdir().unwrap().path(), arguments)
}

#[derive(Debug, Deserialize)]
struct Score {
    finished: f64,
    requests: f64,
    failed_requests: f64,
    fallback_answers: f64,
    limit_used: Option<f64>,
    smallest_wait_s: Option<f64>,
    largest_wait_s: Option<f64>,
    run_time_s: Option<f64>,
    last_finish_s: Option<f64>,
    slowest_resume_s: Option<f64>,
    /// The run time as a multiple of the fault-free one.
    #[serde(skip)]
    slowdown: f64,
}

impl Score {
    /// The first row of the JSON.
    fn read(output: &Output) -> Self {
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let document: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let scenario = &document["scenarios"][0];
        let score = Self::deserialize(&scenario["results"][0]).unwrap();
        let fault_free = scenario["fault_free_run_time_s"].as_f64().unwrap();
        Self { slowdown: score.run_time_s.unwrap_or(f64::NAN) / fault_free, ..score }
    }
}

/// `scenario` is a name, then any flags. Two seeds are played unless they say otherwise, since a debug build is slow.
fn score(strategy: &str, scenario: &str) -> Score {
    let seeds = if scenario.contains("--seeds") { "" } else { "--seeds 2" };
    Score::read(&simulate(&format!("--json --strategy {strategy} {seeds} --scenario {scenario}")))
}

/// The default policy's score, having checked that it finishes every run.
#[track_caller]
fn ours(scenario: &str) -> Score {
    let score = score("undaunted", scenario);
    assert!(score.finished == 1.0, "{scenario}: {score:?}");
    score
}

#[track_caller]
fn at_most(value: impl Into<Option<f64>>, limit: f64, scenario: &str) {
    let value = value.into().unwrap();
    assert!(value <= limit, "{scenario}: {value} is over {limit}");
}
