//! `undaunted pending`.

use miette::IntoDiagnostic;

use super::store::{StoreArg, json_for_terminal};
use crate::status::Ledger;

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
        let text = if self.json { json_for_terminal(&writes)? } else { Ledger::new(&store, Ok(writes)).to_string() };
        super::print(&text)
    }
}
