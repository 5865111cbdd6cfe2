//! What stands between an agent and its provider: Undaunted, or something that people use instead.

mod baseline;
mod breaker;
mod engine;
mod interface;
mod strategy;

pub(super) use baseline::Baseline;
pub(super) use engine::Undaunted;
pub(super) use interface::{Client, Event, Next};
pub(crate) use strategy::Strategy;
