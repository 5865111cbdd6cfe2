//! Undaunted's state machine as plain data, for bindings in other languages.
//!
//! A binding runs the user's function, sleeps and cancels, and decides nothing. It makes a [`Plan`] for each
//! operation and a [`Call`] for each call of it, and does what each [`Step`] says. Times cross as seconds from
//! now, and all else as numbers, text or values that serde can carry. Nothing here needs a runtime.
//!
//! | To | See |
//! |---|---|
//! | read a user's settings and rules | [`Policy`] |
//! | read an error, an answer or a request | [`classify`] |
//! | hold back a stream that a framework has parsed | [`Holder`] |
//! | pass the engine's log to the host's | [`log`] |
//! | survive a fork, or keep a user's tests apart | [`after_fork`], [`isolate_gates`] |

mod call;
pub mod classify;
mod clock;
mod error;
mod fork;
mod gates;
mod holder;
pub mod ledger;
pub mod log;
mod plan;
mod policy;
mod step;

pub use call::{ANY_REPEAT, Call, CallOptions};
pub use clock::driver_clock;
pub use error::InvalidInput;
pub use fork::after_fork;
pub use gates::{Gate, isolate_gates, named_gates};
pub use holder::{Holder, Verdict};
pub use plan::{Plan, PlanOptions, Target};
pub use policy::{Policy, seconds};
pub use step::{AttemptError, Order, Signal, Step};
