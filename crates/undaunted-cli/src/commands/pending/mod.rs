//! `undaunted pending`.

mod store;

use std::fmt::Write as _;
use std::io::{ErrorKind, Write as _, stdout};

use miette::IntoDiagnostic;
use undaunted::ledger::UnknownWrite;
use undaunted::store::Store;

pub(crate) use self::store::StoreArg;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArg,
}

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        let store = self.store.open_existing()?;
        let writes = store.pending().into_diagnostic()?;
        let text = if self.json {
            serde_json::to_string_pretty(&writes).into_diagnostic()?
        } else {
            describe(&store, &writes)
        };
        match writeln!(stdout(), "{text}") {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).into_diagnostic(),
            _ => Ok(0),
        }
    }
}

/// The unknown writes as a person reads them, with the command that settles one.
pub(crate) fn describe(store: &Store, writes: &[UnknownWrite]) -> String {
    let id = match writes {
        [] => return format!("No unknown writes in {store}."),
        [only] => &only.id,
        _ => "ID",
    };
    let mut text = String::new();
    for write in writes {
        let started = humantime::format_rfc3339_seconds(write.started_at());
        let _ = writeln!(text, "{}  {}", printable(&write.id), printable(&write.operation));
        let _ = writeln!(text, "  started    {started}\n  arguments  {}", printable(&write.summary));
        if write.key != write.id {
            let _ = writeln!(text, "  key        {}", printable(&write.key));
        }
        if write.still_running {
            text.push_str("  It is still running, and may settle itself.\n");
        }
        text.push('\n');
    }
    let command = store.resolve_command(id);
    text + &format!("Check with the receiver, then run one of:\n  {command} --happened\n  {command} --not-happened")
}

/// A model or a server chose these words, and must not get to drive the terminal with them.
pub(super) fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() }).collect()
}
