//! The engine through its public API, on virtual time.

mod attempts;
mod backoff;
mod blocking;
mod breaker;
mod crowds;
mod fallback;
mod hooks;
mod outcomes;
mod pausing;
mod policy;
mod promises;
mod resending;
mod script;
mod silence;
mod stepped;
mod waiting;
