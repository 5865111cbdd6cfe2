//! `undaunted demo`.

#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        miette::bail!("`undaunted demo` is not built yet")
    }
}
