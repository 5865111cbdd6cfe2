//! What the tables have in their rows.

use crate::failure::{Action, Circumstance, Failure, Kind};

/// What a row of a table concludes.
#[derive(Debug, Clone, Copy)]
pub(super) struct Verdict {
    pub(super) kind: Kind,
    pub(super) action: Action,
    pub(super) circumstance: Option<Circumstance>,
    /// Even a 4xx does not show that nothing happened.
    pub(super) in_doubt: bool,
}

pub(super) const fn usual(kind: Kind) -> Verdict {
    Verdict { kind, action: kind.usual_action(), circumstance: None, in_doubt: false }
}

impl Verdict {
    pub(super) const BAD_SAMPLE: Self = usual(Kind::ServerError).because(Circumstance::BadSample);
    pub(super) const NO_SUCH_MODEL: Self = usual(Kind::NotFound).then(Action::Switch);
    /// This region, network or account is not served, and nothing is wrong with the request.
    pub(super) const SHUT_OUT: Self = usual(Kind::Permission).then(Action::Switch);
    /// The same request will always fail here, and may work elsewhere.
    pub(super) const CANNOT_SERVE: Self = usual(Kind::ServerError).then(Action::Switch);
    pub(super) const LOCKED: Self = usual(Kind::Conflict).then(Action::Retry);
    /// An earlier request under the same idempotency key is running, and may yet take effect.
    pub(super) const IN_FLIGHT: Self = Self { in_doubt: true, ..Self::LOCKED };

    pub(super) const fn then(self, action: Action) -> Self {
        Self { action, ..self }
    }

    pub(super) const fn because(self, circumstance: Circumstance) -> Self {
        Self { circumstance: Some(circumstance), ..self }
    }

    pub(super) fn failure(self, reason: String) -> Failure {
        let failure = Failure::new(self.kind).with_action(self.action).with_reason(reason);
        Failure { circumstance: self.circumstance, ..failure }
    }
}
