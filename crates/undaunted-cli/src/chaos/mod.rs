//! Seeded faults, so that an outage can be rehearsed.
//!
//! One injector serves both ends of a connection: `--chaos` puts it in front of real upstreams, and the demo's
//! built-in [`FaultyServer`] answers through it.

mod cut;
mod fault;
mod flags;
mod injector;
mod server;
#[cfg(test)]
mod tests;

pub(crate) use fault::{Fault, Mix};
pub(crate) use flags::ChaosArgs;
pub(crate) use injector::{Chaos, send};
pub(crate) use server::FaultyServer;
