//! Gets an AI agent's model calls and tool calls through failure.

pub mod dialect;
pub mod executor;
pub mod failure;
pub mod gate;
#[cfg(any(feature = "reqwest", feature = "tower"))]
pub mod http;
pub mod ledger;
mod millis;
pub mod policy;
pub mod recovery;
pub mod store;
mod time;
#[cfg(feature = "toolbox")]
pub mod toolbox;
mod usage;

pub use executor::{Decision, Error, Executor, retry};
pub use failure::{Action, Delivery, Failure, Kind};
pub use gate::Gate;
pub use policy::{Policy, Settings};
pub use recovery::{Attempt, Effect, Outcome, Plan, Report, Target};
pub use usage::{Prices, Usage};
