//! `undaunted.toml` and the flags that lie over it, resolved into what the commands run on.
//!
//! A policy is built in layers, each over the last: the preset, `[policy]`, a route's `policy`, and the flags.

mod context;
mod file;
mod flags;
mod mcp;
mod route;
mod secret;
mod server;
mod source;
mod target;
#[cfg(test)]
mod tests;

pub(crate) use file::{Config, ConfigArgs};
pub(crate) use mcp::{Mcp, Pattern};
pub(crate) use route::{Dialect, Overflow, Route};
pub(crate) use secret::Secret;
pub(crate) use server::{Server, listen_address, needs_token};
pub(crate) use target::{Target, base_url};
