//! One request of the client's, from its arrival to its answer.

mod listen;
mod listing;
mod reply;
mod request;
mod run;
mod spans;
mod tool;
mod transport;

pub(super) use request::{notify, serve};
