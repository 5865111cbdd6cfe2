//! The client, which speaks to us over our own standard streams.

mod caller;
mod output;
pub(super) mod stdio;

pub(super) use caller::{Batch, Caller};
pub(super) use output::Client;
