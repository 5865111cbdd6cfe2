//! One call, as a transport of the library's loop.
//!
//! `run` drives the `transport`, whose `exchange`s read a response `whole` or let it flow, and `conclusion` turns the
//! end into what the client is told. `client` lies around all that, and allows for the client's own timeout and retries.
//! Where a request must change, `mend` revises it, `outbound` writes it for its target, and `translated` brings the
//! answer back.

mod client;
mod conclusion;
mod context;
mod exchange;
mod flowing;
mod mend;
mod outbound;
mod revisions;
mod run;
mod source;
mod spans;
mod translated;
mod transport;
mod tunnel;
mod whole;

pub(super) use client::answer;
pub(super) use context::Call;
