//! `undaunted resolve`.

use miette::miette;
use undaunted::ledger::{Attribution, Receipt, Resolution};
use undaunted::text::printable;

use super::store::StoreArg;

#[derive(Debug, clap::Args)]
#[command(group = clap::ArgGroup::new("finding").required(true))]
pub(crate) struct Args {
    /// The write's id, as `undaunted pending` or the error message shows it
    id: String,
    /// The write took effect, so a repeat of it will be told so and will not run
    #[arg(long, group = "finding")]
    happened: bool,
    /// The write did not take effect, so a repeat of it will run
    #[arg(long, group = "finding")]
    not_happened: bool,
    /// The write was settled by mistake, so make its outcome unknown again
    #[arg(long, group = "finding")]
    reopen: bool,
    /// With --happened, what a repeat gets as the write's result: JSON, or plain text
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["not_happened", "reopen"])]
    result: Option<String>,
    /// A note on how you know, which `undaunted writes` will show
    #[arg(long, value_name = "TEXT")]
    note: Option<String>,
    /// Who is settling it [default: your user name]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    #[command(flatten)]
    store: StoreArg,
}

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        let (store, id) = (self.store.open_existing()?, &self.id);
        let by = self.by.map_or_else(Attribution::default, Attribution::new);
        let by = self.note.iter().fold(by, Attribution::with_note);
        let (changed, consequence) = if self.reopen {
            (store.reopen(id, &by), "is in doubt again. A repeat will be refused until it is settled.")
        } else if self.happened {
            let repeat = match self.result {
                Some(_) => "happened. A repeat will get this result, and will not run.",
                None => "happened. A repeat will be told so.",
            };
            let receipt = self.result.map_or_else(Receipt::without_result, Receipt::new);
            (store.resolve_as(id, Resolution::Happened(receipt), &by), repeat)
        } else {
            (store.resolve_as(id, Resolution::NotHappened, &by), "did not happen. A repeat will run.")
        };
        let write = changed.map_err(|error| miette!("{}", printable(&error.to_string())))?;
        super::print(&format!("Recorded that `{}` {consequence}", printable(&write.operation)))
    }
}
