//! The MCP wrapper as a real process, with the test playing both its client and its server.
#![cfg(unix)]

mod configuration;
mod harness;
mod http;
mod launches;
mod passing;
mod processes;
mod remote;
mod reports;
mod restarts;
mod retries;
mod rules;
mod sessions;
mod timers;
mod unnamed_errors;
mod writes;
