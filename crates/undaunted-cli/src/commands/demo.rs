//! `undaunted demo`.

use miette::WrapErr;

use super::process::{Signals, local_runtime};
use crate::demo;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The seed for the random faults; the same seed gives the same demo
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    /// Play an outage on the status page, and print its address; Ctrl-C ends it
    #[arg(long)]
    ui: bool,
}

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        let shown = local_runtime()?.block_on(async {
            if !self.ui {
                return demo::show(self.seed).await;
            }
            let mut signals = Signals::new()?;
            tokio::select! {
                () = signals.next() => Ok(()),
                Err(error) = demo::play(self.seed) => Err(error),
            }
        });
        super::exit_code(shown.map(|()| 0)).wrap_err("the demo could not run")
    }
}
