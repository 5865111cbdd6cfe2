//! One instance of the server: a process, or an HTTP session.
//!
//! Every request on a link gets a number of our own as its id, so that no attempt can be mistaken for another.
//! `state` holds what a link knows, and the other files each add one thing that it does.

mod exchange;
mod health;
mod inbound;
mod purpose;
mod questions;
mod state;
mod tasks;
mod unnamed;

pub(super) use health::HangCheck;
pub(super) use purpose::{Purpose, Subscription};
pub(super) use state::{Channel, Link};
