//! An agent under `undaunted run`, whose ports are new at each launch, starts the wrapper.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::json;
use tempfile::TempDir;

use crate::harness::*;

/// Takes the payment, and dies before it answers.
const SERVER: &str = "read -r call && echo paid >>payments";

const WRAPPER: &str = r#""$0" mcp --no-trust-annotations --store ledger.db -- sh server.sh"#;

fn shop_at(url: &str) -> String {
    format!("[routes.shop]\ndialect = \"http\"\ntargets = [{{ url = \"{url}\" }}]\n")
}

/// Runs `script`, which starts the wrapper, and has it pay. Returns how many payments there have been in all.
fn launch(directory: &TempDir, is_under_run: bool, script: &str) -> usize {
    fs::write(directory.path().join("server.sh"), SERVER).unwrap();
    let undaunted = env!("CARGO_BIN_EXE_undaunted");
    let mut agent = command(directory, "run", "-- sh");
    if !is_under_run {
        agent = std::process::Command::new("sh");
        agent.current_dir(directory).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    }
    agent.env("OPENAI_BASE_URL", "http://127.0.0.1:9/v1").args(["-c", script, undaunted]);
    let mut agent = agent.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let call = rpc(json!({"id": 1, "method": "tools/call", "params": {"name": "pay"}}));
    writeln!(agent.stdin.as_mut().unwrap(), "{call}").unwrap();
    let answer = BufReader::new(agent.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(answer.contains("outcome unknown"), "{answer}");
    agent.wait().unwrap();
    fs::read_to_string(directory.path().join("payments")).unwrap().lines().count()
}

#[test]
fn an_unknown_write_is_known_to_every_later_launch_with_or_without_run() {
    let directory = directory(&shop_at("http://127.0.0.1:9"));
    assert_eq!([true, true, false].map(|is_under_run| launch(&directory, is_under_run, WRAPPER)), [1, 1, 1]);
}

#[test]
fn an_address_that_is_passed_on_under_another_name_stands_for_its_target() {
    let script = format!(r#"env -i PATH="$PATH" SHOP_URL="$UNDAUNTED_SHOP_URL/v2" {WRAPPER} "$UNDAUNTED_SHOP_URL""#);
    let directory = directory("");
    let payments = ["live", "live", "sandbox"].map(|shop| {
        fs::write(directory.path().join("undaunted.toml"), shop_at(&format!("http://127.0.0.1:9/{shop}"))).unwrap();
        launch(&directory, true, &script)
    });
    assert_eq!(payments, [1, 1, 2]);
}
