//! What a user's rule may change: what to do about a failure, but not what is known to have happened.

use super::classified::{Circumstance, Failure};
use super::kind::{Action, Delivery, Kind};

impl Failure {
    /// This failure as a user's rule would have it.
    ///
    /// A rule is believed in full about an error that nothing else recognises, and when it vouches with
    /// [`not_applied`](Self::not_applied). Otherwise it can put a write in doubt, but not clear one.
    #[must_use]
    pub fn overruled_by(self, ruling: Self) -> Self {
        let is_unrecognised = self.kind == Kind::Other && self.status.is_none();
        if self.is(Circumstance::InDoubt) {
            self
        } else if is_unrecognised || ruling.is(Circumstance::NotApplied) {
            ruling
        } else {
            Self {
                delivery: if ruling.delivery == Delivery::Unknown { Delivery::Unknown } else { self.delivery },
                was_definite: Some(self.is_definite() && ruling.is_definite()),
                wait_hint: ruling.wait_hint.or(self.wait_hint),
                status: ruling.status.or(self.status),
                circumstance: ruling.circumstance.or(self.circumstance.filter(|it| it.is_about_delivery())),
                ..ruling
            }
        }
    }

    /// This failure under a user's rule that says only whether to retry.
    #[must_use]
    pub fn retried_if(self, retry: bool) -> Self {
        let action = match (retry, self.action) {
            _ if self.is(Circumstance::InDoubt) => self.action,
            (true, _) => Action::Retry,
            (false, Action::Retry) => Action::Stop,
            (false, action) => action,
        };
        Self { action, was_definite: Some(self.is_definite()), ..self }
    }

    /// Whether it is the target's considered answer to the request, as opposed to a mishap.
    pub(crate) fn is_definite(&self) -> bool {
        self.was_definite.unwrap_or_else(|| {
            (self.action == Action::Stop || (self.guessed && self.action == Action::Switch))
                && !self.kind.is_outage()
                && !matches!(self.kind, Kind::RateLimited | Kind::Other)
        })
    }
}

impl Circumstance {
    fn is_about_delivery(self) -> bool {
        matches!(self, Self::Unreachable | Self::NotApplied | Self::Local)
    }
}
