//! `undaunted mcp`.

#[derive(Debug, clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        miette::bail!("`undaunted mcp` is not built yet")
    }
}
