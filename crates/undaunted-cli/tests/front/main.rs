//! The commands that a new user meets first, run as that user would run them.

mod check;
mod demo;

use std::path::Path;
use std::process::{Command, Output};

/// The command, in `folder`, with none of the environment that it reads.
fn undaunted(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_undaunted"));
    command
        .current_dir(folder)
        .env_clear()
        .env("HOME", folder)
        .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command
}

/// The standard output of a command that must succeed.
#[track_caller]
fn success(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The words after `label`, on the line of a table that begins with it.
#[track_caller]
fn row<'a>(text: &'a str, label: &str) -> Vec<&'a str> {
    let rest = text.lines().find_map(|line| line.trim_start().strip_prefix(label));
    rest.unwrap_or_else(|| panic!("no `{label}` in:\n{text}")).split_whitespace().collect()
}
