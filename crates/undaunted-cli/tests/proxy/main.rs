//! The built `undaunted serve`, between real sockets on loopback.

mod callers;
mod hedges;
mod keys;
mod limits;
mod requests;
mod retries;
mod safety;
mod serving;
#[cfg(target_os = "linux")]
mod soak;
mod streams;
mod support;
mod timers;
mod unfamiliar;
mod writes;
