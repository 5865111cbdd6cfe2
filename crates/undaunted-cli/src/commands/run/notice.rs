//! Our own words, among the agent's.

use std::fmt::Display;
use std::io::{self, Write};

/// One line on standard error.
pub(super) fn notice(line: impl Display) {
    write(format!("undaunted: {line}\n").as_bytes());
}

/// In one write, so that it does not mix with the agent's output.
pub(super) fn write(bytes: &[u8]) {
    // With the terminal gone, the agent's exit code must still get through.
    let _ = io::stderr().write_all(bytes);
}
