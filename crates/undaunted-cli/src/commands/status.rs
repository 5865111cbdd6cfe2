//! `undaunted status`.

use miette::{IntoDiagnostic, WrapErr};

use super::remote::{Remote, USUAL_PROXY};
use super::store::StoreArg;
use crate::status::Status;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Ask a running proxy, at http://127.0.0.1:8642 unless you give its URL. Its token is read from UNDAUNTED_TOKEN
    #[arg(long, value_name = "URL", num_args = 0..=1, default_missing_value = USUAL_PROXY, conflicts_with = "store")]
    proxy: Option<String>,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArg,
}

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        let status = match &self.proxy {
            Some(url) => {
                let proxy = Remote::at(url)?;
                proxy.ask("/status", None).wrap_err_with(|| format!("cannot get the status of {}", proxy.origin()))?
            }
            None => {
                let store = self.store.open_existing()?;
                for warning in store.warnings().into_diagnostic()? {
                    eprintln!("warning: {warning}");
                }
                Status::of(&store.gates(), &store)
            }
        };
        super::print(&if self.json { super::store::json_for_terminal(&status)? } else { status.to_string() })?;
        Ok(status.ledger.store_error.is_some().into())
    }
}
