//! The MCP wrapper as a real process, with the test playing both its client and its server.
#![cfg(unix)]

mod configuration;
mod harness;
mod http;
mod launches;
mod passing;
mod processes;
mod remote;
mod restarts;
mod retries;
mod sessions;
mod unnamed_errors;
mod writes;
