//! The engine through its public API, on virtual time.

mod backoff;
mod blocking;
mod breaker;
mod crowds;
mod fallback;
mod hooks;
mod pausing;
mod policy;
mod promises;
mod script;
mod silence;
