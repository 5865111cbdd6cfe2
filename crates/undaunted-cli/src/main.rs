//! The `undaunted` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(undaunted_cli::main(std::env::args_os()))
}
