//! `undaunted.toml` and the flags that lie over it, resolved into what the commands run on.
//!
//! A policy is built in layers, each over the last: the preset, `[policy]`, a route's `policy`, and the flags.

mod cloud;
mod context;
mod credential;
mod dialect;
mod embedded;
mod fallback;
mod file;
mod flags;
mod mcp;
mod route;
mod secret;
mod server;
mod source;
mod syntax;
mod target;
#[cfg(test)]
mod tests;

pub(crate) use cloud::{Cloud, aws_region};
pub(crate) use credential::{AwsKeys, AwsSource, Credential};
pub(crate) use dialect::Dialect;
pub(crate) use fallback::{FallbackArgs, regional_bedrock_url, variable};
pub(crate) use file::{Config, ConfigArgs};
pub(crate) use mcp::{Mcp, Pattern};
pub(crate) use route::{BrokenHistory, Cut, Overflow, Route};
pub(crate) use secret::Secret;
pub(crate) use server::{Server, listen_address, needs_token};
pub(crate) use target::{Target, base_url};
