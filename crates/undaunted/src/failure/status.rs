//! What an HTTP status means when nothing else is known.

use super::classified::Failure;
use super::kind::{Action, Delivery, Kind};

impl Failure {
    /// Classifies a bare HTTP status; `None` below 400.
    ///
    /// With the headers and body at hand, [`classify`](crate::dialect::classify) knows better.
    pub fn from_status(status: u16) -> Option<Self> {
        let (kind, action) = match status {
            ..400 => return None,
            401 | 407 | 511 => (Kind::Auth, Action::Stop),
            402 => (Kind::QuotaExhausted, Action::Switch),
            403 => (Kind::Permission, Action::Stop),
            404 | 410 => (Kind::NotFound, Action::Stop),
            408 | 504 | 522 | 524 | 598 => (Kind::Timeout, Action::Retry),
            409 | 412 => (Kind::Conflict, Action::Stop),
            413 => (Kind::ContextTooLong, Action::Compact),
            423 | 425 => (Kind::Conflict, Action::Retry),
            429 => (Kind::RateLimited, Action::Retry),
            451 => (Kind::Permission, Action::Switch),
            // Groq's flex tier answers 498 when it is full.
            498 | 503 | 529 => (Kind::Overloaded, Action::Retry),
            499 => (Kind::Other, Action::Stop),
            400..=498 => (Kind::InvalidRequest, Action::Stop),
            501 | 505 => (Kind::ServerError, Action::Switch),
            _ => (Kind::ServerError, Action::Retry),
        };
        // 408 and 499 tell of work that was abandoned, perhaps halfway.
        let refused = status < 500 && !matches!(status, 408 | 499);
        let delivery = if refused { Delivery::Refused } else { Delivery::Unknown };
        let failure = Self::new(kind).with_action(action).with_delivery(delivery);
        Some(failure.with_status(status).with_reason(format!("status {status}")))
    }
}
