//! The built `undaunted serve`, between real sockets on loopback.

mod keys;
mod limits;
mod requests;
mod retries;
mod safety;
mod serving;
mod streams;
mod support;
mod timers;
