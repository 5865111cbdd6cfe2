//! Flags, configuration and output.

use crate::{Score, score, simulate, simulate_in};

#[test]
fn the_same_seed_gives_the_same_output_and_another_does_not() {
    let scenarios = |seed| {
        let output = simulate(&format!("--json --agents 5 --seeds 1 --seed {seed}"));
        serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["scenarios"].take()
    };
    assert_eq!(scenarios(7), scenarios(7));
    assert_ne!(scenarios(7), scenarios(8));
}

#[test]
fn the_users_policy_and_fallbacks_are_what_is_simulated() {
    let directory = tempfile::tempdir().unwrap();
    let config = r#"
        [policy]
        max_retries = 1
        [routes.backed]
        dialect = "openai"
        targets = [{ url = "http://127.0.0.1:1/a" }, { url = "http://127.0.0.1:1/b" }]
    "#;
    std::fs::write(directory.path().join("undaunted.toml"), config).unwrap();
    let finished = |flags| {
        let arguments = format!("--json --strategy undaunted --scenario lone-outage {flags}");
        Score::read(&simulate_in(directory.path(), &arguments)).finished
    };
    assert_eq!(["", "--route backed", "--max-retries 10"].map(finished), [0.0, 1.0, 1.0]);
}

#[test]
fn a_hung_request_ends_at_the_policys_timeout() {
    let finished = |timeout| {
        score("undaunted", &format!("lone-outage --fault hang --timeout {timeout} --hedge-after none")).finished
    };
    assert_eq!(["20s", "none"].map(finished), [1.0, 0.0]);
}

#[test]
fn the_table_and_the_picture_name_every_strategy_and_say_that_they_are_simulated() {
    let directory = tempfile::tempdir().unwrap();
    let output = simulate_in(directory.path(), "--agents 10 --fault-length 30s --svg out.svg");
    let picture = std::fs::read_to_string(directory.path().join("out.svg")).unwrap();
    for text in [String::from_utf8(output.stdout).unwrap(), picture] {
        for word in ["Simulated", "from 60 s to 90 s", "no-retry", "openai-sdk", "langchain", "patient", "undaunted"] {
            assert!(text.contains(word), "{word} is not in {text}");
        }
    }
}

#[test]
fn bad_input_is_refused_with_its_cause() {
    for (arguments, cause) in [
        ("--agents 0", "--agents"),
        ("--share NaN", "from 0 to 1"),
        ("--latency 5", "no unit"),
        ("--ramp 2years", "at most 24h"),
        ("--tokens 9..1", "a range such as"),
        ("--sweep 5 --strategy undaunted", "needs a baseline"),
        ("--sweep 5 --scenario flaky", "cannot be used with"),
        ("--route opnai", "choose from openai"),
        ("--scenario lone-outage --svg missing/out.svg", "cannot write"),
        ("--agents 1 --fault-length none --max-retries 4000000000 --max-wait none", "still retrying"),
    ] {
        let output = simulate(arguments);
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success() && error.contains(cause), "{arguments}: {error}");
    }
}
