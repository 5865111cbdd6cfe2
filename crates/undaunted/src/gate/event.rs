//! What follows from a change at a gate, to be acted on once its lock is released.

use std::time::Duration;

use crate::failure::Kind;
use crate::policy::Span;

#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub(super) enum GateEvent {
    #[default]
    None,
    /// The first in line may be able to go.
    Turn,
    Opened,
    Closed,
    Paused(Duration),
    Skipped(Kind),
    /// An operator has changed who may go.
    Steered,
}

impl GateEvent {
    pub(super) fn log(self, gate: &str) {
        match self {
            Self::None | Self::Turn | Self::Steered => {}
            Self::Opened => tracing::warn!(gate, "gate opened: the target looks down"),
            Self::Closed => tracing::info!(gate, "gate closed: the target is back"),
            Self::Paused(pause) => {
                tracing::info!(gate, pause = %Span::rounded(pause), "gate paused by a rate limit")
            }
            Self::Skipped(kind) => {
                tracing::warn!(gate, %kind, "gate skipped for a minute by callers with a fallback")
            }
        }
    }
}
