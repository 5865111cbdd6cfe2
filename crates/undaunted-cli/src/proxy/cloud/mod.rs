//! Targets that are not simply sent what the client sent: where each API is, and how its credentials go.

mod address;
mod authorizer;
#[cfg_attr(not(feature = "aws"), path = "without_aws.rs")]
pub(super) mod aws;
pub(super) mod bedrock_client;
mod command;

pub(super) use address::{Address, vertex_host};
pub(super) use authorizer::Authorizer;
