//! The MCP wrapper: stands between one client and one server, and outlives the server's failures.
//!
//! ```text
//! serve → dispatch → call (a task for each request) → server (supervises) → child or http → link (one instance) →
//! client
//! ```
//!
//! Each part knows only those to its right.

mod askers;
mod backoff;
mod call;
mod catalogue;
mod child;
mod client;
mod dispatch;
mod fault;
mod http;
mod link;
mod mirror;
mod progress;
mod scope;
mod serve;
mod server;
mod tools;
mod wire;
mod wrapper;

pub(crate) use self::http::Endpoint;
pub(crate) use scope::scope;
pub(crate) use serve::{Options, serve};
pub(crate) use server::Upstream;
pub(crate) use tools::Tools;
