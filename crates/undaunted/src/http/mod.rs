//! Recovery for an HTTP client: a tower layer and a reqwest middleware, on the same executor.
//!
//! Each origin has its own gate. Requests with an idempotent method are retried freely. POST, PATCH
//! and unknown methods are writes, sent again only when they are known not to have arrived, unless
//! you declare otherwise with [`Repeat`].
//!
//! A response that is still an error after the last attempt is returned as a response, and every
//! response has the call's [`Report`](crate::Report) among its extensions.

mod body;
#[cfg(feature = "tower")]
mod layer;
#[cfg(feature = "reqwest")]
mod middleware;
mod recover;
mod resilience;
#[cfg(feature = "reqwest")]
mod status;

pub use body::{BoxError, ReadAhead};
#[cfg(feature = "tower")]
pub use layer::Resilient;
pub use resilience::{Repeat, Resilience};
#[cfg(feature = "reqwest")]
pub use status::error_for_status;

#[cfg(feature = "reqwest")]
pub use crate::status_error::StatusError;
