//! The native module of the `undaunted` npm package.

use napi_derive::napi;

/// The version of the engine.
#[napi]
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
