//! Agent runs against a failing provider, on virtual time.
//!
//! Undaunted's rows come from the same [`Recovery`](undaunted::recovery::Recovery) and gate that serve real
//! calls. Only the clock and the provider are made up.

mod attempt;
mod bucket;
pub(crate) mod chart;
mod client;
mod experiment;
mod fault;
mod flags;
mod format;
mod mix;
mod preset;
mod provider;
mod scenario;
mod score;
mod spelling;
mod sweep;
mod table;
mod timeline;
mod workload;
mod world;

pub(crate) use client::Strategy;
pub(crate) use experiment::Experiment;
pub(crate) use flags::ScenarioArgs;
pub(crate) use sweep::Sweep;
