//! A server that is our child process, spoken to over its standard streams.

#[cfg(unix)]
mod descendants;
mod pipes;
mod process;
mod tree;

pub(super) use process::Process;
