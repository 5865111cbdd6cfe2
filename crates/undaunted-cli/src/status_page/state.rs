//! One word for how a gate or a target stands.

use std::time::Duration;

use serde::Serialize;
use undaunted::gate::{Circuit, GateStatus};

/// From best to worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    /// It has not been called.
    #[default]
    Idle,
    /// It was down when it was last called, and no call has needed it since.
    Unchecked,
    Up,
    /// Sends are being spaced out.
    Paced,
    /// It has asked for a wait.
    Paused,
    /// Its gates let callers through, but its latest attempts have all failed.
    Failing,
    /// Some of its models or keys are down, and others are not.
    Partial,
    /// It has no credit or lacks the model, so callers with a fallback pass over it.
    Skipped,
    Down,
    /// An operator has taken it out of service.
    Out,
}

impl State {
    pub(super) fn of_gate(gate: &GateStatus) -> Self {
        match gate {
            GateStatus { out_of_service: true, .. } => Self::Out,
            GateStatus { next_probe: Some(Duration::ZERO), waiting: 0, in_flight: 0, .. } => Self::Unchecked,
            GateStatus { circuit: Circuit::Open | Circuit::HalfOpen, .. } => Self::Down,
            GateStatus { skipped_for: Some(_), .. } => Self::Skipped,
            GateStatus { paused_for: Some(_), .. } => Self::Paused,
            GateStatus { pace: Some(_), .. } => Self::Paced,
            _ => Self::Up,
        }
    }

    /// The state of a target whose gates are in these states.
    pub(super) fn together(states: impl Iterator<Item = Self> + Clone) -> Self {
        let is_any_up = states.clone().any(|state| (Self::Up..Self::Skipped).contains(&state));
        match (states.clone().min(), states.max().unwrap_or_default()) {
            (_, worst) if is_any_up && worst >= Self::Skipped => Self::Partial,
            (Some(best), Self::Out) => best,
            (_, worst) => worst,
        }
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Idle => "idle",
            Self::Unchecked => "unchecked",
            Self::Up => "up",
            Self::Paced => "paced",
            Self::Paused => "paused",
            Self::Failing => "failing",
            Self::Partial => "partial",
            Self::Skipped => "skipped",
            Self::Down => "down",
            Self::Out => "out",
        }
    }
}
