//! Callers of one target share what they learn of it, so that one's 429 or outage spares the rest.
//!
//! A classic breaker fails fast, which suits web requests and kills agent runs. This one parks its
//! callers, lets one probe at a time, and releases them when the target is back. It reads no clock
//! and wakes its waiters through [`Waker`](std::task::Waker), so any runtime can use it.

// What only a fleet's store calls has no caller in a build without one.
#![cfg_attr(not(feature = "redis"), allow(dead_code))]

mod admission;
mod answer_times;
mod breaker;
mod entry;
mod event;
mod exchange;
mod fleet;
mod handle;
mod hedge_budget;
mod limits;
mod name;
mod orders;
mod outcome;
mod queue;
mod registry;
mod release;
mod silence;
mod state;
mod status;
mod steering;
mod streak;

pub(crate) use admission::{AdmitRequest, Answer, Health, Permit, WaitEstimate, Waiter};
pub use handle::Gate;
pub(crate) use handle::Occupancy;
pub use name::model_gate_name;
pub use registry::Gates;
pub(crate) use silence::Lateness;
pub use status::{Circuit, GateStatus};
#[cfg(feature = "redis")]
pub(crate) use steering::Broadcast;
pub use steering::{Order, Unheard, selects};
