//! The one loop that carries out the state machine's steps, so that a front only has to move bytes.
//!
//! A front implements [`Transport`], and a [`Driver`] runs a [`CallState`] over it. The driver keeps every timer
//! and each target's last error, runs two attempts at once when told to, and lets a write finish that its caller
//! has left.
//!
//! ```
//! use std::future::{Ready, ready};
//! use std::{sync::Arc, time::Instant};
//! use undaunted::driver::{Driver, Ended, Signals, Transport};
//! use undaunted::recovery::{Attempt, Outcome, Plan, Recovery};
//! use undaunted::{Kind, Policy};
//!
//! struct Flaky;
//!
//! impl Transport for Flaky {
//!     type Output = &'static str;
//!     type Exchange = Ready<u32>;
//!
//!     fn send(&mut self, attempt: Attempt, _: Signals) -> Ready<u32> {
//!         ready(attempt.number())
//!     }
//!
//!     fn read(&mut self, number: u32) -> Ended<&'static str> {
//!         if number == 1 { Ended::failure(Kind::Network.into(), Some("reset")) } else { Ended::success("hello") }
//!     }
//! }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() {
//! let recovery = Recovery::new(Arc::new(Plan::new("greet", Policy::tool())), Instant::now());
//! let mut driver = Driver::new(recovery, Flaky);
//! assert_eq!(driver.run().await, Outcome::Success);
//! assert_eq!(driver.take_output(), Some("hello"));
//! # }
//! ```

mod call_state;
pub(crate) mod clock;
mod ended;
mod late;
mod outputs;
mod run;
mod signals;
mod skipping;
mod store_client;
mod straggler;
mod transport;
mod write_recovery;

pub use call_state::CallState;
pub use ended::Ended;
pub use late::Late;
pub use outputs::Outputs;
pub use run::Driver;
pub use signals::Signals;
#[doc(hidden)]
pub use skipping::SkippingClock;
pub use straggler::Straggler;
pub use transport::Transport;
pub use write_recovery::WriteRecovery;
