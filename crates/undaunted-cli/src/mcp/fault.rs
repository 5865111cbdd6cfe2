//! Why an attempt has no good answer.

use undaunted::{Action, Delivery, Failure, Kind};

use super::wire::{Message, too_large};

#[derive(Debug, Clone)]
pub(super) struct Fault {
    pub(super) failure: Failure,
    /// What the server said, if it said it in JSON-RPC. The client gets this unchanged.
    pub(super) answer: Option<Box<Message>>,
    /// What it said in any other form: for the client and its model, never for the log.
    pub(super) said: String,
    /// Paths and addresses, such as the end of its stderr or its URL: for a person, never for a model or the log.
    pub(super) for_operator: String,
}

impl Fault {
    /// The way to the server broke, perhaps after the request had gone down it.
    pub(super) fn broken(reason: impl Into<String>) -> Self {
        Failure::new(Kind::Network).with_reason(reason.into()).into()
    }

    pub(super) fn too_large() -> Self {
        Failure::new(Kind::Other).with_reason(too_large("the server's answer")).into()
    }

    pub(super) fn describe(&self) -> String {
        format!("{}\n{}", self.failure.reason, self.detail()).trim_end().to_owned()
    }

    pub(super) fn detail(&self) -> String {
        format!("{}\n{}", self.said, self.for_operator).trim().to_owned()
    }

    #[must_use]
    pub(super) fn with_words(self, said: String) -> Self {
        Self { said, ..self }
    }

    #[must_use]
    pub(super) fn with_note(self, for_operator: String) -> Self {
        Self { for_operator, ..self }
    }

    #[must_use]
    pub(super) fn with_delivery(self, delivery: Delivery) -> Self {
        Self { failure: self.failure.with_delivery(delivery), ..self }
    }

    /// Says that trying again would not help.
    #[must_use]
    pub(super) fn permanent(self) -> Self {
        Self { failure: self.failure.with_action(Action::Stop), ..self }
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self { failure, answer: None, said: String::new(), for_operator: String::new() }
    }
}
