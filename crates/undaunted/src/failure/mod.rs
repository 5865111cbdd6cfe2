//! Every decision follows from a classified failure, so this is the engine's one input.
//!
//! A [`Failure`] is read from an error by [`Failure::from_error`], from an HTTP response by
//! [`dialect`](crate::dialect), or made by hand. It is itself an error, so a tool can return one.

mod chain;
mod classified;
mod kind;
mod overrule;
mod status;

pub(crate) use chain::causes;
pub use classified::{Circumstance, Failure};
pub use kind::{Action, Delivery, Kind};
