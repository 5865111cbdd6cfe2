//! The engine through its public API, on virtual time.

mod attempts;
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
mod waiting;
