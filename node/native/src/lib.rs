//! The native module of the `undaunted` npm package.
//!
//! It is a skin on `undaunted-bridge`, and runs no user's function: JavaScript calls, sleeps and
//! cancels. Failures, settings and reports cross as JSON, which only a call in trouble pays for.
//! `../src/native.ts` declares what is exported here.

pub mod classify;
pub mod command;
mod convert;
pub mod embedded;
pub mod ledger;
pub mod logging;
pub mod machines;
pub mod plan;
pub mod policy;
mod wake;

use napi_derive::napi;

/// The version of the engine.
#[napi]
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
