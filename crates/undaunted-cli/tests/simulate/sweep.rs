//! The search for scenarios that a baseline wins.

use serde_json::Value;

use crate::simulate;

fn json(arguments: &str) -> Value {
    serde_json::from_slice(&simulate(&format!("--json {arguments}")).stdout).unwrap()
}

#[test]
fn baselines_seldom_beat_the_default_policy() {
    let sweep = &json("--sweep 60")["sweep"];
    assert!(sweep["mixes"] == 60 && sweep["losses"].as_array().unwrap().len() <= 2, "{sweep:#}");
}

#[test]
fn a_weak_policy_loses_mixes_that_their_arguments_play_again() {
    let flags = "--max-retries 0 --strategy patient,undaunted";
    let document = json(&format!("--sweep 16 --agents 12 {flags}"));
    let losses = document["sweep"]["losses"].as_array().unwrap();
    assert!(losses.len() >= 4, "{losses:?}");
    for loss in losses {
        let again = json(&format!("{} {flags}", loss["arguments"].as_str().unwrap()));
        assert_eq!((&loss["winner"], &loss["results"]), (&"patient".into(), &again["scenarios"][0]["results"]));
    }
}
