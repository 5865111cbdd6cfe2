//! The pooled HTTP client through which every upstream is reached.
//!
//! It sends exactly what it is given. It follows no redirect, decompresses nothing, and never resends a request
//! that it has begun to write, since those decisions belong to the state machine and its drivers.

mod body;
mod client;
mod connect;
mod error;
#[cfg(test)]
mod tests;

pub(crate) use body::Body;
pub(crate) use client::HttpClient;
pub(crate) use error::HttpError;
