//! The demonstration: real HTTP on loopback, against services that fail on purpose.
//!
//! Every figure that it prints is counted as it runs, at the servers where that is possible.

mod agent;
mod comparison;
mod one_call;
mod outage;
mod services;
mod terminal;

use std::io;

pub(crate) use outage::play;
use terminal::{BOLD, paint, say};

pub(crate) async fn show(seed: u64) -> io::Result<()> {
    say("Real HTTP against built-in services that fail on purpose. No key, no network.")?;
    say(paint(BOLD, "\n1. One model call, attempt by attempt\n"))?;
    one_call::show().await?;
    say(paint(BOLD, "\n2. The same agents, without and with Undaunted\n"))?;
    comparison::show(seed).await?;
    say(format!("\nTry it on your own agent:  {}", paint(BOLD, "undaunted run --chaos -- python agent.py")))
}
