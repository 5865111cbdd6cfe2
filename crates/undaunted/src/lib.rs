//! Gets an AI agent's model calls and tool calls through failure.

pub mod dialect;
pub mod failure;
pub mod ledger;
mod millis;
pub mod policy;
pub mod store;
#[cfg(feature = "toolbox")]
pub mod toolbox;
mod usage;

pub use failure::{Action, Delivery, Failure, Kind};
pub use policy::{Policy, Settings};
pub use usage::{Prices, Usage};
