//! Log lines go to standard error, since standard output may be a protocol or a table.

use std::io::{IsTerminal, stderr};

use miette::{IntoDiagnostic, WrapErr};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

const VARIABLE: &str = "UNDAUNTED_LOG";

/// Starts logging at `default`, or at the level that `UNDAUNTED_LOG` names.
pub(crate) fn start(default: LevelFilter) -> miette::Result<()> {
    start_through(default, stderr)
}

/// The same, where something else decides when a line may be written to standard error.
pub(crate) fn start_through(
    default: LevelFilter,
    writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static,
) -> miette::Result<()> {
    let level = match std::env::var(VARIABLE) {
        Ok(level) if !level.is_empty() => {
            level.parse().into_diagnostic().wrap_err(format!("{VARIABLE} is `{level}`"))?
        }
        _ => default,
    };
    // Only our own events: those of HTTP libraries can hold headers, and so keys.
    let ours = Targets::new().with_target("undaunted", level);
    let lines =
        tracing_subscriber::fmt::layer().with_writer(writer).with_ansi(stderr().is_terminal()).with_target(false);
    // With the terminal gone, the complaint about a failed write would fail too, and that is a panic.
    let lines = lines.log_internal_errors(false);
    tracing_subscriber::registry().with(lines).with(ours).try_init().into_diagnostic()
}
