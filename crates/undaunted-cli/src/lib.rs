//! The `undaunted` command, as a library so that the Python wheel can carry it too.

mod chaos;
mod commands;
mod config;
mod demo;
mod descriptors;
mod home;
mod http_client;
mod logging;
mod mcp;
mod place;
mod proxy;
mod reports;
mod run_ports;
mod simulate;
mod status;
mod status_page;
mod sync;
mod telemetry;
mod text;

use std::ffi::OsString;

use clap::Parser;
#[doc(hidden)]
pub use proxy::embedded;

/// Runs the command line, whose first word is the program's name, and returns its exit code.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = match commands::Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(usage) => {
            // With the terminal gone, there is nobody left to tell.
            let _ = usage.print();
            return if usage.use_stderr() { 2 } else { 0 };
        }
    };
    cli.run().unwrap_or_else(|error| {
        eprintln!("error: {}", text::with_causes(&error));
        if let Some(help) = error.help() {
            eprintln!("help: {help}");
        }
        1
    })
}
