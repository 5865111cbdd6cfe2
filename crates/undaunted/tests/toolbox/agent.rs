use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use undaunted::dialect::estimate_tokens;
use undaunted::toolbox::{LimitReached, Limits};
use undaunted::{Policy, Settings};

use crate::example::Agent;
use crate::provider::{Provider, Reply, calls, fails, says};

const HISTORY_TOKENS: u64 = 600;

async fn set_up(script: fn(usize) -> Reply) -> (Agent, Provider, TempDir) {
    let (provider, folder) = (Provider::start(script).await, TempDir::new().unwrap());
    let agent = Agent {
        client: reqwest::Client::builder().no_proxy().build().unwrap(),
        url: provider.url.clone(),
        model: "m".to_owned(),
        key: None,
        folder: folder.path().to_owned(),
        policy: Policy::model().with(&Settings::new().initial_delay(Duration::from_millis(1))).unwrap(),
        limits: Limits::default(),
        history_tokens: HISTORY_TOKENS,
    };
    (agent, provider, folder)
}

fn read(folder: &TempDir, file: &str) -> String {
    fs::read_to_string(folder.path().join(file)).unwrap()
}

fn state(folder: &TempDir) -> Value {
    serde_json::from_str(&read(folder, "state.json")).unwrap()
}

#[tokio::test]
async fn the_agent_finishes_through_a_faulty_provider_and_counts_what_it_used() {
    let (agent, provider, folder) = set_up(|request| match request {
        0 => fails(503, "Down."),
        1 => calls("add_note", json!({"txet": "milk"})),
        2 => None,
        3 => calls("add_note", json!({"text": "milk"})),
        4 => Some((200, r#"{"choices": [{"mess"#.to_owned())),
        5 => fails(429, "Try again in 5ms."),
        6 => calls("read_notes", json!({})),
        7 => fails(400, "The prompt is too long."),
        _ => says("Noted."),
    })
    .await;
    assert_eq!(agent.run("Note milk.").await.unwrap(), "Noted.");
    assert_eq!(read(&folder, "notes.txt"), "milk\n");

    let histories = provider.histories();
    assert!(histories[2][3]["content"].as_str().unwrap().contains(r#""text" is a required property"#));
    assert_eq!([&histories[7], &histories[8]].map(|history| history.as_array().unwrap().len()), [8, 4]);
    assert_eq!(histories[8][3]["content"], "milk\n");

    let run = &state(&folder)["run"];
    assert_eq!(run["steps"], 4);
    assert_eq!(run["usage"], json!({"input_tokens": 400, "output_tokens": 100, "cached_input_tokens": 0}));
    assert!((run["cost"].as_f64().unwrap() - 0.0008).abs() < 1e-12);
}

#[tokio::test]
async fn a_run_killed_between_a_write_and_its_save_resumes_without_writing_again() {
    let (mut agent, provider, folder) =
        set_up(|request| if request == 0 { calls("add_note", json!({"text": "milk"})) } else { says("Noted.") }).await;
    agent.limits = Limits::default().max_steps(1);
    assert_eq!(agent.run("Note milk.").await.unwrap_err().downcast_ref(), Some(&LimitReached::MaxSteps));

    // Winds the state back to how it was saved just before the write.
    let mut saved = state(&folder);
    saved["messages"].as_array_mut().unwrap().pop();
    saved["pending"] = saved["messages"][2]["tool_calls"].clone();
    fs::write(folder.path().join("state.json"), saved.to_string()).unwrap();

    agent.limits = Limits::default();
    assert!(agent.run("Note eggs.").await.unwrap_err().to_string().contains("another task"));
    assert_eq!(agent.run("Note milk.").await.unwrap(), "Noted.");
    assert_eq!(read(&folder, "notes.txt"), "milk\n");
    assert_eq!(provider.histories()[1][3]["content"], "Added.");
}

#[tokio::test]
async fn a_failure_for_good_gives_the_providers_own_words() {
    let (agent, provider, _folder) = set_up(|_| fails(401, "Who are you?")).await;
    assert!(agent.run("Note milk.").await.unwrap_err().to_string().contains("Who are you?"));
    assert_eq!(provider.histories().len(), 1);
}

#[tokio::test]
async fn a_run_of_a_thousand_steps_stays_under_its_history_budget() {
    let (agent, provider, _folder) =
        set_up(|request| if request < 1000 { calls("read_notes", json!({})) } else { says("Empty.") }).await;
    assert_eq!(agent.run("Watch the notes.").await.unwrap(), "Empty.");

    let histories = provider.histories();
    assert_eq!(histories.len(), 1001);
    assert!(estimate_tokens(&histories[1000]) > HISTORY_TOKENS / 2, "far more was dropped than needed");
    for history in histories {
        assert!(estimate_tokens(&history) <= HISTORY_TOKENS);
        assert_eq!(history[1]["content"], "Watch the notes.");
        let steps = history.as_array().unwrap()[2..].chunks(2);
        assert!(steps.into_iter().all(|step| step[0]["role"] == "assistant" && step[1]["role"] == "tool"));
    }
}
