//! Gets an AI agent's model calls and tool calls through failure: it classifies errors, retries with
//! backoff and jitter, times out, waits at a shared gate, falls back, and never repeats a side effect
//! blindly.
//!
//! ```
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let entries = undaunted::retry(|| tokio::fs::read_dir(".")).await?;
//! # Ok(())
//! # }
//! ```
//!
//! | To | See |
//! |---|---|
//! | run a function with fallbacks and hooks | [`Executor`] |
//! | choose how hard to try | [`Policy`] |
//! | make a write happen at most once | [`Executor::write`], [`ledger`], [`store`] |
//! | read a provider's response, or compact a history | [`dialect`] |
//! | run calls over a transport of your own | [`driver`] |
//! | drive the engine from a runtime of your own | [`recovery`] |
//!
//! The features `reqwest` and `tower` add the module `http`, `toolbox` adds typed tools and run limits,
//! and `sqlite` (a default) and `redis` add those stores.

pub mod dialect;
pub mod driver;
pub mod executor;
pub mod failure;
pub mod gate;
#[cfg(any(feature = "reqwest", feature = "tower"))]
pub mod http;
pub mod ledger;
mod millis;
pub mod policy;
mod rate_limits;
pub mod recovery;
pub mod spans;
#[cfg(feature = "reqwest")]
mod status_error;
pub mod store;
pub mod stream;
mod sync;
pub mod text;
mod time;
#[cfg(feature = "toolbox")]
pub mod toolbox;
mod usage;

pub use executor::{Decision, Error, Executor, retry};
pub use failure::{Action, Delivery, Failure, Kind};
pub use gate::Gate;
pub use policy::{Policy, Settings};
pub use rate_limits::{Allowance, RateLimits};
pub use recovery::{Attempt, Effect, Outcome, Plan, Report, Target};
pub use usage::{Prices, Usage};
