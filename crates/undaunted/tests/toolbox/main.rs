//! Typed tools, run limits, and the example agent.

mod agent;
#[allow(dead_code, reason = "its `main` only reads the command line")]
#[path = "../../examples/agent.rs"]
mod example;
mod limits;
mod provider;
mod tools;
