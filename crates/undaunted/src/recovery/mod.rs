//! Every decision about retrying, made once, for every front.
//!
//! [`Recovery`] does no I/O and reads no clock. A driver gives it the time and tells it what happens to
//! each attempt, and it answers with the next [`Step`]. Most programs use a ready-made driver, the
//! [`Executor`](crate::Executor) or the [`Driver`](crate::driver::Driver) under it. This one runs on a
//! clock of its own, and its first attempt hangs:
//!
//! ```
//! use std::{sync::Arc, task::Waker, time::Instant};
//! use undaunted::recovery::{Outcome, Plan, Recovery, Step};
//! use undaunted::{Kind, Policy};
//!
//! let mut now = Instant::now();
//! let mut recovery = Recovery::new(Arc::new(Plan::new("search", Policy::tool())), now);
//! let outcome = loop {
//!     match recovery.poll(now, Waker::noop()) {
//!         Step::Attempt(attempt) => match attempt.number() {
//!             1 => {}
//!             2 => recovery.handle_end(now, 2, Some(Kind::Overloaded.into())),
//!             number => recovery.handle_end(now, number, None),
//!         },
//!         Step::Abandon { number, .. } => assert_eq!(number, 1),
//!         Step::Wait { until: Some(until) } => now = until,
//!         Step::Finish(outcome) => break outcome,
//!         _ => {}
//!     }
//! };
//! assert_eq!((outcome, recovery.report().attempt_count()), (Outcome::Success, 3));
//! ```

mod account;
mod attempts;
mod call;
mod choose;
mod effect;
mod expiry;
mod fast_path;
pub(crate) mod for_model;
mod hedge;
mod history;
mod judge;
mod options;
mod plan;
mod poll;
mod queries;
mod report;
mod running;
mod signal;
mod step;
mod summary;
mod target_state;
pub(crate) mod write;

pub use call::Recovery;
pub use effect::Effect;
pub(crate) use fast_path::FastPath;
pub use plan::{Plan, Target};
pub use report::{AttemptReport, GaveUp, Outcome, Report, WriteIdentity};
pub use signal::Signal;
pub use step::{Abandoned, Attempt, Retry, Step};
