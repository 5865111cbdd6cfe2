//! The demonstration: real HTTP on loopback, against services that fail on purpose.
//!
//! Every figure that it prints is counted as it runs, at the servers where that is possible.

mod agent;
mod comparison;
mod one_call;
mod services;

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use clap::builder::styling::{AnsiColor, Style};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default();
const BAD: Style = AnsiColor::Red.on_default();

pub(crate) async fn show(seed: u64) -> io::Result<()> {
    say("Real HTTP against built-in services that fail on purpose. No key, no network.")?;
    say(paint(BOLD, "\n1. One model call, attempt by attempt\n"))?;
    one_call::show().await?;
    say(paint(BOLD, "\n2. The same agents, without and with Undaunted\n"))?;
    comparison::show(seed).await?;
    say(format!("\nTry it on your own agent:  {}", paint(BOLD, "undaunted run --chaos -- python agent.py")))
}

fn say(line: impl Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

fn paint(style: Style, text: impl Display) -> String {
    let wanted = io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    if wanted { format!("{style}{text}{style:#}") } else { text.to_string() }
}
