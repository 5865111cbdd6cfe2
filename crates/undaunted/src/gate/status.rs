//! What a gate shows of itself.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Whether a gate lets callers through.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Circuit {
    /// The target is taken to be up.
    Closed,
    /// The target is taken to be down.
    Open,
    /// Open, with a probe on its way.
    HalfOpen,
}

/// A gate at one moment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GateStatus {
    /// Whether it lets callers through.
    pub circuit: Circuit,
    /// Attempts now running.
    pub in_flight: u32,
    /// Callers in backoff or in line.
    pub waiting: usize,
    /// Sends allowed each second, while it keeps to a limit.
    pub pace: Option<f64>,
    /// What is left of a pause of all its callers.
    #[serde(rename = "paused_for_ms", with = "crate::millis::optional")]
    pub paused_for: Option<Duration>,
    /// How much longer callers with a fallback will pass it over.
    #[serde(rename = "skipped_for_ms", with = "crate::millis::optional")]
    pub skipped_for: Option<Duration>,
    /// While it is open, how long until the next probe may go.
    #[serde(rename = "next_probe_ms", with = "crate::millis::optional", default)]
    pub next_probe: Option<Duration>,
    /// An operator has taken the target out of service.
    #[serde(default)]
    pub out_of_service: bool,
}
