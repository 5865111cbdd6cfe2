//! What identifies a write, and so which calls count as repeats of it.

use std::time::Duration;

use serde_json::Value;

use super::arguments::{digest, fingerprint, summary};

/// One call of a tool that has side effects.
///
/// Without a key of its own, a write is recognised by a key derived from its scope, operation and
/// arguments.
///
/// ```
/// use serde_json::json;
/// use undaunted::ledger::Write;
///
/// let charge = Write::new("charge", &json!({"order": 42, "cents": 1999})).with_key("order-42");
/// let click = Write::new("click", &json!({"button": "next"})).with_scope("conversation-7");
/// ```
#[derive(Debug, Clone)]
pub struct Write {
    pub(crate) operation: String,
    pub(crate) fingerprint: String,
    pub(crate) summary: String,
    pub(crate) key: Option<String>,
    pub(crate) call: Option<String>,
    pub(crate) continuation: Option<String>,
    pub(crate) unknown_hold: Duration,
    pub(crate) grace: Duration,
    /// The target that deduplicates by our key, if every attempt goes to it.
    pub(crate) receiver: Option<String>,
    scope: String,
}

impl Write {
    /// A call of `operation`. The order of keys in `arguments` does not matter.
    pub fn new(operation: impl Into<String>, arguments: &Value) -> Self {
        Self {
            operation: operation.into(),
            fingerprint: fingerprint(arguments),
            summary: summary(arguments),
            key: None,
            call: None,
            continuation: None,
            unknown_hold: Duration::from_secs(10 * 60),
            grace: Duration::from_secs(10 * 60),
            receiver: None,
            scope: String::new(),
        }
    }

    /// Sets an explicit key: all calls of this operation with this key, in one scope, are one write.
    #[must_use]
    pub fn with_key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Sets the scope, such as a conversation or a credential. Writes in different scopes are
    /// independent. Only a hash of it is kept.
    #[must_use]
    pub fn with_scope(self, scope: impl AsRef<[u8]>) -> Self {
        Self { scope: digest(&[scope.as_ref()]), ..self }
    }

    /// Names this very call within its scope, as a message id and a tool-call id do together. A
    /// replay of the call, say from a checkpoint, is then the same write even after its result was
    /// delivered, and continues it if it was suspended.
    #[must_use]
    pub fn with_call_id(self, id: impl AsRef<[u8]>) -> Self {
        Self { call: Some(digest(&[id.as_ref()])), ..self }
    }

    /// Makes this call the continuation of the write that was suspended with `token`.
    #[must_use]
    pub fn continuing(self, token: impl AsRef<[u8]>) -> Self {
        Self { continuation: Some(Self::continuation(token.as_ref())), ..self }
    }

    /// Sets how long an unknown outcome holds back repeats under a derived key: 10 minutes by
    /// default. After that a repeat is taken as deliberate.
    #[must_use]
    pub fn with_unknown_hold(self, unknown_hold: Duration) -> Self {
        Self { unknown_hold, ..self }
    }

    /// Sets how long an attempt is left to finish once its caller has timed out or gone: 10 minutes
    /// by default. After that it is stopped, and its outcome is unknown.
    #[must_use]
    pub fn with_grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// Replaces the excerpt of the arguments that is stored for a person to recognise the write by.
    #[must_use]
    pub fn with_summary(self, summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), ..self }
    }

    pub(crate) fn continuation(token: &[u8]) -> String {
        digest(&[token])
    }

    /// The name under which a store keeps the records of this write and its repeats.
    pub(crate) fn slot(&self) -> String {
        let (kind, key) = self.key.as_ref().map_or(("derived", &self.fingerprint), |key| ("explicit", key));
        digest(&[kind, &self.scope, &self.operation, key].map(str::as_bytes))
    }
}
