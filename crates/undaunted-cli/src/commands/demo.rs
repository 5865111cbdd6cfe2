//! `undaunted demo`.

use miette::WrapErr;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The seed of the faults in the second part
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
}

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        let shown = super::process::local_runtime()?.block_on(crate::demo::show(self.seed));
        super::exit_code(shown.map(|()| 0)).wrap_err("the demo could not run")
    }
}
