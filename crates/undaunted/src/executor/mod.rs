//! Runs your functions under a policy, async or blocking.
//!
//! Make one [`Executor`] for each operation and keep it, since its gates are what its calls share.
//!
//! ```
//! use undaunted::{Executor, Failure, Kind, Policy};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let search = Executor::new("search", Policy::tool()).targets(["paid", "free"]);
//! let answer = search
//!     .run(|attempt| async move {
//!         match attempt.target().name() {
//!             "paid" => Err(Failure::new(Kind::QuotaExhausted)),
//!             _ => Ok(42),
//!         }
//!     })
//!     .await?;
//! assert_eq!(answer, 42);
//! # Ok(())
//! # }
//! ```

mod as_error;
mod call;
mod error;
mod hooks;
mod operation;
mod run;
mod transport;
mod write;

pub use as_error::AsError;
pub use call::Call;
pub use error::Error;
pub use hooks::Decision;
pub use operation::Executor;
pub use run::retry;
#[cfg(any(feature = "reqwest", feature = "tower"))]
pub(crate) use transport::error_of;
pub use write::{Verdict, WriteCall};

pub use crate::driver::Late;

/// The former name of [`WriteRecovery`](crate::driver::WriteRecovery).
#[deprecated(note = "use `undaunted::driver::WriteRecovery`")]
pub type Clerk = crate::driver::WriteRecovery;
