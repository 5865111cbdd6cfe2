//! The MCP wrapper as a real process, with the test playing both its client and its server.
#![cfg(unix)]

mod configuration;
mod harness;
mod http;
mod passing;
mod processes;
mod remote;
mod restarts;
mod retries;
mod writes;
