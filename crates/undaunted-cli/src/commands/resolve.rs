//! `undaunted resolve`.

use miette::IntoDiagnostic;
use undaunted::ledger::{Receipt, Resolution};

use super::store::StoreArg;
use crate::text::printable;

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("finding").required(true))]
pub(crate) struct Args {
    /// The write's id, from `undaunted pending` or from the refusal
    id: String,
    /// It took effect: a repeat is told so, and does not run
    #[arg(long, group = "finding")]
    happened: bool,
    /// It did not take effect: a repeat runs
    #[arg(long, group = "finding")]
    not_happened: bool,
    #[command(flatten)]
    store: StoreArg,
}

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        let (resolution, consequence) = if self.happened {
            (Resolution::Happened(Receipt::without_result()), "happened. A repeat will be told so.")
        } else {
            (Resolution::NotHappened, "did not happen. A repeat will run.")
        };
        let write = self.store.open_existing()?.resolve(&self.id, resolution).into_diagnostic()?;
        super::print(&format!("Recorded that `{}` {consequence}", printable(&write.operation)))
    }
}
