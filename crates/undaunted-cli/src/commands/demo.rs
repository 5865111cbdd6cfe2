//! `undaunted demo`.

use std::io::ErrorKind;

use miette::{IntoDiagnostic, WrapErr};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The seed of the faults in the second part
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().into_diagnostic()?;
        match runtime.block_on(crate::demo::show(self.seed)) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(error).into_diagnostic().wrap_err("the demo could not run")
            }
            _ => Ok(0),
        }
    }
}
