//! One failed attempt, and what is known of it.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::kind::{Action, Delivery, Kind};

/// One failed attempt, classified.
///
/// It holds none of the target's own words, which may quote a key or a prompt, so it is safe to log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// What went wrong.
    pub kind: Kind,
    /// What to do about it.
    pub action: Action,
    /// Whether the request can have taken effect.
    pub delivery: Delivery,
    /// How long the target asked us to wait.
    #[serde(
        rename = "wait_hint_ms",
        with = "crate::millis::optional",
        default,
        skip_serializing_if = "Option::is_none"
    )]
    pub wait_hint: Option<Duration>,
    /// The HTTP status, if there was a response.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// A circumstance that changes how the failure is treated.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub circumstance: Option<Circumstance>,
    /// The evidence for the classification, such as ``code `insufficient_quota` ``.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub reason: Cow<'static, str>,
    /// No rule recognised the error, so its kind and action are only a default.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub guessed: bool,
    /// What [`is_definite`](Self::is_definite) was before a user's rule changed the rest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) was_definite: Option<bool>,
}

/// What sets a failure apart from others of its kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Circumstance {
    /// The name did not resolve, or the connection was refused. Until the target has answered
    /// once, that is more likely a typo than an outage.
    Unreachable,
    /// The model produced something unusable, such as a malformed tool call. That says nothing of
    /// the target's health.
    BadSample,
    /// A whole answer that the provider ended for a reason of its own, such as length or refusal.
    /// It belongs to the caller, and only the report classifies it.
    Answered,
    /// The session had lapsed, and the next attempt will open a new one, so it need not wait.
    SessionExpired,
    /// The caller's own deadline cut the attempt short, which is no fault of the target's.
    Deadline,
    /// The write function vouches that it changed nothing.
    NotApplied,
    /// A write made inside the attempt may have happened, so even a safe call is neither retried nor
    /// sent to a fallback.
    InDoubt,
    /// A well-formed answer that is empty, or has tool arguments that do not parse. It is asked for
    /// once more, and then belongs to the caller as it is.
    Suspect,
    /// This process ran out of something, such as file descriptors, which is no fault of the target's.
    Local,
    /// The request could not be put to this target, so nothing was sent, and nothing is learnt of it.
    PassedOver,
}

impl Failure {
    /// A failure with its kind's usual action. Delivery is unknown until proven otherwise.
    pub const fn new(kind: Kind) -> Self {
        Self {
            kind,
            action: kind.usual_action(),
            delivery: Delivery::Unknown,
            wait_hint: None,
            status: None,
            circumstance: None,
            reason: Cow::Borrowed(""),
            guessed: false,
            was_definite: None,
        }
    }

    /// The failure of an attempt that was never sent, because its target could not take the request as it is meant.
    /// The call goes on with its other targets.
    pub fn passed_over(reason: impl Into<Cow<'static, str>>) -> Self {
        let failure = Self::new(Kind::InvalidRequest).with_action(Action::Switch).with_delivery(Delivery::NotSent);
        failure.with_circumstance(Circumstance::PassedOver).with_reason(reason)
    }

    /// Sets what to do about it.
    #[must_use]
    pub fn with_action(self, action: Action) -> Self {
        Self { action, ..self }
    }

    /// Sets whether the request can have taken effect.
    #[must_use]
    pub fn with_delivery(self, delivery: Delivery) -> Self {
        Self { delivery, ..self }
    }

    /// Sets how long the target asked us to wait.
    #[must_use]
    pub fn with_wait_hint(self, hint: impl Into<Option<Duration>>) -> Self {
        Self { wait_hint: hint.into(), ..self }
    }

    /// Sets the HTTP status.
    #[must_use]
    pub fn with_status(self, status: u16) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Sets the circumstance.
    #[must_use]
    pub fn with_circumstance(self, circumstance: Circumstance) -> Self {
        Self { circumstance: Some(circumstance), ..self }
    }

    /// Sets the evidence. It is logged, so keep keys and prompts out of it.
    #[must_use]
    pub fn with_reason(self, reason: impl Into<Cow<'static, str>>) -> Self {
        Self { reason: reason.into(), ..self }
    }

    /// Notes that no rule recognised the error.
    #[must_use]
    pub fn as_guess(self) -> Self {
        Self { guessed: true, ..self }
    }

    /// Vouches, from inside a write function, that nothing was changed, so that it may run again.
    #[must_use]
    pub fn not_applied(self) -> Self {
        self.with_delivery(Delivery::NotSent).with_circumstance(Circumstance::NotApplied)
    }

    /// Whether it has this circumstance.
    pub fn is(&self, circumstance: Circumstance) -> bool {
        self.circumstance == Some(circumstance)
    }

    /// Whether it only describes an answer, which the caller may be given all the same.
    pub(crate) fn is_remark(&self) -> bool {
        matches!(self.circumstance, Some(Circumstance::Answered | Circumstance::Suspect))
    }

    /// Whether it says that the target cannot serve anyone just now, so that the request itself is not at fault.
    pub(crate) fn means_unavailable(&self) -> bool {
        // A gateway answers 502 when its own connection was refused or broke.
        (matches!(self.kind, Kind::Network | Kind::Overloaded | Kind::RateLimited) || self.status == Some(502))
            && !matches!(self.circumstance, Some(Circumstance::BadSample | Circumstance::SessionExpired))
    }

    /// Whether the target said nothing at all.
    pub(crate) fn is_silence(&self) -> bool {
        self.kind == Kind::Timeout && self.status.is_none()
    }

    /// Whether it is a sign that the target is down.
    pub(crate) fn counts_against_target(&self) -> bool {
        use Circumstance::{BadSample, Deadline, Local, SessionExpired};
        self.kind.is_outage()
            && !self.is_remark()
            && !matches!(self.circumstance, Some(BadSample | Deadline | Local | SessionExpired))
    }
}

impl From<Kind> for Failure {
    fn from(kind: Kind) -> Self {
        Self::new(kind)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.reason {
            "" => write!(f, "{}", self.kind),
            reason => write!(f, "{} ({})", self.kind, crate::text::printable(reason)),
        }
    }
}

impl std::error::Error for Failure {}
