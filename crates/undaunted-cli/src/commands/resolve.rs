//! `undaunted resolve`.

#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        miette::bail!("`undaunted resolve` is not built yet")
    }
}
