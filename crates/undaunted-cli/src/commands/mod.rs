//! The command line: a file for each command, holding its arguments and its `run`.

mod check;
mod demo;
mod explain;
mod mcp;
mod pending;
mod process;
mod reload;
mod remote;
mod resolve;
mod run;
mod serve;
mod simulate;
mod status;
mod steer;
mod store;
mod writes;

use std::io::{self, ErrorKind, Write as _};

use clap::{CommandFactory, Parser, Subcommand};
use miette::IntoDiagnostic;
use undaunted::gate::Order;

const FIRST_STEPS: &str = "\
First steps:
  undaunted demo                      See what it does, with no key
  undaunted run -- python agent.py    Protect an agent, with no change to its code

A target is a model or server that calls go to. A write is a call with side effects, such as a payment.
`undaunted help COMMAND` describes a command.";

/// Gets an AI agent's model calls and tool calls through failure.
#[derive(Debug, Parser)]
#[command(name = "undaunted", bin_name = "undaunted", version, after_help = FIRST_STEPS)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Run an agent with its model calls protected, and print what was recovered
    Run(run::Args),
    /// Run the model proxy as a service that many agents can share
    Serve(serve::Args),
    /// Wrap an MCP server with timeouts, retries, restarts and protection from double writes
    Mcp(mcp::Args),
    /// Show the same agent runs with and without Undaunted; needs no key or network
    Demo(demo::Args),
    /// Say what Undaunted would do about a saved HTTP response, and why
    Explain(explain::Args),
    /// Validate the configuration, and print its routes, policy and delays
    Check(check::Args),
    /// Compare your policy with other retry strategies in simulated outages
    Simulate(simulate::Args),
    /// Show which targets are down or paused, and which writes have an unknown outcome
    Status(status::Args),
    /// Let waiting calls try a target at once, for example after you have paid its bill
    TryNow(steer::Args),
    /// Take a target out of service, so that calls use a fallback or wait
    TakeOut(steer::Args),
    /// Put a target back in service after `take-out`
    PutBack(steer::Args),
    /// List the writes whose outcome is unknown
    Pending(pending::Args),
    /// Record whether a write with an unknown outcome happened, or take that back
    Resolve(resolve::Args),
    /// List the history of writes: what ran, how it ended, and who settled it
    Writes(writes::Args),
    /// Print a completion script for a shell
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
}

impl Cli {
    /// Runs the command, and returns its exit code.
    pub(crate) fn run(self) -> miette::Result<u8> {
        match self.command {
            Command::Run(args) => args.run(),
            Command::Serve(args) => args.run(),
            Command::Mcp(args) => args.run(),
            Command::Demo(args) => args.run(),
            Command::Explain(args) => args.run(),
            Command::Check(args) => args.run(),
            Command::Simulate(args) => args.run(),
            Command::Status(args) => args.run(),
            Command::TryNow(args) => args.run(Order::TryNow),
            Command::TakeOut(args) => args.run(Order::TakeOut),
            Command::PutBack(args) => args.run(Order::PutBack),
            Command::Pending(args) => args.run(),
            Command::Resolve(args) => args.run(),
            Command::Writes(args) => args.run(),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "undaunted", &mut script);
                print(&String::from_utf8_lossy(&script))
            }
        }
    }
}

fn print(text: &str) -> miette::Result<u8> {
    exit_code(writeln!(io::stdout(), "{text}").map(|()| 0))
}

/// How a command that writes to standard output has ended. A reader that has seen enough, such as `head`, is no error.
fn exit_code(written: io::Result<u8>) -> miette::Result<u8> {
    match written {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(0),
        other => other.into_diagnostic(),
    }
}
