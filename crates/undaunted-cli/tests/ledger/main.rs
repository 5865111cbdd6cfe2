//! `undaunted pending`, `resolve` and `writes`, as a person uses them.
#![cfg(unix)]

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::{Value, json};
use tempfile::TempDir;
use undaunted::ledger::{Refusal, Write};
use undaunted::store::Store;
use undaunted::{Error, Executor, Failure, Kind, Policy};

/// Runs a line in a shell that has `undaunted` on its path and `home` for its state.
fn shell(home: &TempDir, line: &str) -> (Option<i32>, String) {
    let binaries = Path::new(env!("CARGO_BIN_EXE_undaunted")).parent().unwrap();
    let mut command = Command::new("/bin/sh");
    command.args(["-c", line]).current_dir(home).env_clear().env("PATH", binaries).env("HOME", home.path());
    let Output { status, stdout, stderr } = command.output().unwrap();
    (status.code(), String::from_utf8([stdout, stderr].concat()).unwrap())
}

fn charge(store: &Path, write: Write, answer: Result<u32, Kind>) -> Result<u32, Error<Failure>> {
    let executor = Executor::new("charge", Policy::tool()).store(Store::open(store).unwrap());
    executor.write(write).run_blocking(|_| answer.map_err(Failure::from))
}

fn order() -> Write {
    Write::new("charge", &json!({"order": 42, "api_key": "hunter2"})).with_key("order-42")
}

/// Leaves an unknown write in a store, and returns the command that its refusal gave.
fn lose_reply(store: &Path, write: Write) -> String {
    match charge(store, write, Err(Kind::Network)).unwrap_err().refusal() {
        Some(Refusal::Unknown { command, .. }) => command.clone(),
        other => panic!("{other:?}"),
    }
}

fn home() -> (TempDir, PathBuf) {
    let home = TempDir::new().unwrap();
    let default_store = home.path().join(".local/state/undaunted/ledger.db");
    (home, default_store)
}

#[test]
fn pending_shows_which_write_it_is_and_how_to_settle_it() {
    let (home, store) = home();
    let command = lose_reply(&store, order());
    let (code, text) = shell(&home, "undaunted pending");
    assert_eq!(code, Some(0));
    for part in ["charge", r#"{"order":42,"api_key":"***"}"#, "order-42", &format!("{command} --not-happened")] {
        assert!(text.contains(part), "{part} is not in {text}");
    }

    let listed: Value = serde_json::from_str(&shell(&home, "undaunted pending --json").1).unwrap();
    let fields: Vec<_> = listed[0].as_object().unwrap().keys().collect();
    assert_eq!(fields, ["id", "operation", "key", "summary", "still_running", "started_at_ms"]);
    assert!(command.contains(listed[0]["id"].as_str().unwrap()));
}

#[test]
fn the_command_in_a_refusal_works_as_given_whatever_the_stores_path() {
    let (home, _) = home();
    let store = home.path().join("ann's $HOME; `x`/ledger.db");
    let command = lose_reply(&store, order());
    assert_eq!(shell(&home, &format!("{command} --not-happened")).0, Some(0));
    assert_eq!(charge(&store, order(), Ok(7)).unwrap(), 7);

    let (code, text) = shell(&home, &format!("{command} --not-happened"));
    assert!(code == Some(1) && text.contains("already"), "{text}");
    let (code, text) = shell(&home, "undaunted resolve no-such-id --happened");
    assert!(code == Some(1) && text.contains("no write has the id") && !text.contains("already"), "{text}");
}

#[test]
fn a_write_resolved_as_happened_is_no_longer_pending_and_does_not_run_again() {
    let (home, store) = home();
    let command = lose_reply(&store, order());
    assert_eq!(shell(&home, &format!("{command} --happened")).0, Some(0));
    assert_eq!(shell(&home, "undaunted pending --json"), (Some(0), "[]\n".to_owned()));
    assert!(charge(&store, order(), Ok(7)).unwrap_err().receipt().is_some());
}

#[test]
fn resolve_needs_exactly_one_finding() {
    let (home, store) = home();
    let command = lose_reply(&store, order());
    for flags in ["", "--happened --not-happened", "--happened --reopen", "--not-happened --result 7"] {
        assert_eq!(shell(&home, &format!("{command} {flags}")).0, Some(2));
    }
    assert_eq!(Store::open(&store).unwrap().pending().unwrap().len(), 1);
}

#[test]
fn the_default_store_follows_xdg_state_home() {
    let (home, _) = home();
    lose_reply(&home.path().join("state/undaunted/ledger.db"), order());
    assert!(shell(&home, "XDG_STATE_HOME=$HOME/state undaunted pending").1.contains("order-42"));
}

#[test]
fn looking_creates_nothing_and_a_mistyped_path_is_an_error() {
    let (home, _) = home();
    let (code, text) = shell(&home, "undaunted pending");
    assert!(code == Some(0) && text.starts_with("No unknown writes"), "{text}");
    let (code, text) = shell(&home, "undaunted pending --store legder.db");
    assert!(code == Some(1) && text.contains("no ledger at legder.db"), "{text}");
    assert_eq!(home.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_servers_address_without_its_scheme_is_not_taken_for_a_file() {
    let (home, _) = home();
    for address in ["127.0.0.1:1", "localhost:1/0", "ann:hunter2/@127.0.0.1", "redis//:hunter2@127.0.0.1:1"] {
        let (code, text) = shell(&home, &format!("undaunted pending --store '{address}'"));
        assert!(code == Some(1) && text.contains("redis://") && !text.contains("hunter2"), "{text}");
        assert!(Store::lazy(address).is_err());
    }
    lose_reply(&home.path().join("shard:1"), order());
    assert!(shell(&home, "undaunted pending --store ./shard:1").1.contains("order-42"));
}

#[test]
fn a_tools_name_cannot_drive_the_terminal() {
    let (home, store) = home();
    let write = Write::new("charge\x1b[2J", &json!("\u{9b}2J\u{202e}")).with_key("\x07").with_label("\u{202e}", "\x07");
    let command = lose_reply(&store, write);
    let settle = format!("{command} --happened --note '\u{202e}'");
    let line = format!(
        "undaunted pending; undaunted pending --json; {settle}; {settle}; undaunted writes; undaunted writes --json"
    );
    let text = shell(&home, &line).1;
    assert!(text.contains("Recorded") && !text.contains(['\x1b', '\u{9b}', '\x07', '\u{202e}']), "{text:?}");
    let listed: Value = serde_json::from_str(&shell(&home, "undaunted writes --json").1).unwrap();
    assert_eq!(listed[0]["labels"], json!({"\u{202e}": "\x07"}));
}

#[test]
fn a_settlement_has_a_result_and_a_note_and_can_be_taken_back() {
    let (home, store) = home();
    let command = lose_reply(&store, order().with_label("thread", "chat-7"));
    assert!(shell(&home, "undaunted pending").1.contains("thread=chat-7"));
    assert_eq!(shell(&home, &format!("USER=ann {command} --not-happened --note 'not on the statement'")).0, Some(0));
    assert_eq!(shell(&home, &format!("{command} --reopen --by bob")).0, Some(0));
    assert!(charge(&store, order(), Ok(7)).unwrap_err().is_unknown());
    assert_eq!(shell(&home, &format!("{command} --happened --result 9 --by bob")).0, Some(0));
    assert_eq!(charge(&store, order(), Ok(7)).unwrap(), 9);

    let text = shell(&home, "undaunted writes").1;
    for part in
        ["state      done", "not happened by ann", "(not on the statement)", "reopened by bob", "as happened by bob"]
    {
        assert!(text.contains(part), "{part} is not in {text}");
    }
}

#[test]
fn writes_lists_what_matches_every_filter() {
    let (home, store) = home();
    let write = |key: &str| order().with_key(key).with_label("thread", key);
    charge(&store, write("paid"), Ok(7)).unwrap();
    charge(&store, write("declined"), Err(Kind::Auth)).unwrap_err();
    lose_reply(&store, write("lost"));
    shell(&home, &format!("{} --happened --by ann", lose_reply(&store, write("found"))));
    let cases: [(&str, &[&str]); 9] = [
        ("--tool charge --since 1h", &["declined", "found", "lost", "paid"]),
        ("--state error,unknown", &["declined", "lost"]),
        ("--state done --label thread=paid", &["paid"]),
        ("--key lost", &["lost"]),
        ("--settled-by ann", &["found"]),
        ("--limit 1", &["found"]),
        ("--operation email", &[]),
        ("--since 2999-01-01", &[]),
        ("no-such-id", &[]),
    ];
    for (filter, expected) in cases {
        let listed: Vec<Value> =
            serde_json::from_str(&shell(&home, &format!("undaunted writes --json {filter}")).1).unwrap();
        let mut keys: Vec<_> = listed.iter().map(|entry| entry["key"].as_str().unwrap()).collect();
        keys.sort_unstable();
        assert_eq!(keys, expected, "{filter}");
    }
    let (code, text) = shell(&home, "undaunted writes --state finished");
    assert!(code == Some(2) && text.contains("running, done, error, failed, suspended or unknown"), "{text}");
}
