//! `undaunted status`.

#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        miette::bail!("`undaunted status` is not built yet")
    }
}
