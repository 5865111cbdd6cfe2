//! What identifies a write, and so which calls count as repeats of it.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde_json::{Map, Value};

use super::arguments::{KeptArguments, digest, fingerprint, shorten, summary};

const LONGEST_LABEL: usize = 200;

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
    pub(crate) keep_for: Option<Duration>,
    pub(crate) made_at: Option<SystemTime>,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) arguments: Option<KeptArguments>,
    pub(crate) within: Option<String>,
    pub(crate) relayed: bool,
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
            keep_for: None,
            made_at: None,
            labels: BTreeMap::new(),
            arguments: None,
            within: None,
            relayed: false,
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
    /// replay of the call, say from a checkpoint, is then the same write for 90 days, even after
    /// its result was delivered or dropped, and continues it if it was suspended.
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

    /// Sets how long the result is kept for repeats, and so how long an explicit key names this write
    /// once it is done: 24 hours by default.
    #[must_use]
    pub fn with_keep_for(self, keep_for: Duration) -> Self {
        Self { keep_for: Some(keep_for), ..self }
    }

    /// Says when the caller decided on this call, if it has waited since, as for an approval. It is then a
    /// repeat of whatever it would have repeated at that time.
    #[must_use]
    pub fn made_at(self, time: SystemTime) -> Self {
        Self { made_at: Some(time), ..self }
    }

    /// Adds a label, such as a conversation or a customer, by which a person can find the write. The
    /// first 200 characters of its name and of its value are stored as they are.
    #[must_use]
    pub fn with_label(mut self, name: impl AsRef<str>, value: impl AsRef<str>) -> Self {
        self.labels.insert(shorten(name.as_ref(), LONGEST_LABEL), shorten(value.as_ref(), LONGEST_LABEL));
        self
    }

    /// Keeps these arguments while the write is in doubt, for a later check against its receiver. Those that are
    /// long, look like secrets or are named in `withheld` are left out.
    #[must_use]
    pub fn with_kept_arguments(self, arguments: &Map<String, Value>, withheld: &[String]) -> Self {
        let is_in_summary =
            withheld.is_empty() && serde_json::to_string(arguments).is_ok_and(|all| all == self.summary);
        Self { arguments: (!is_in_summary).then(|| KeptArguments::of(arguments, withheld)), ..self }
    }

    /// Says that this write is made inside the one with this id. While both are in doubt they are listed, and
    /// settled, as one.
    #[must_use]
    pub fn within(self, id: impl Into<String>) -> Self {
        Self { within: Some(id.into()), ..self }
    }

    /// Says that this write passes on a client's request. If the client has recorded the same call in the same
    /// store, or gave its own write's key, this one counts as [`within`](Self::within) that.
    #[must_use]
    pub fn relayed(self) -> Self {
        Self { relayed: true, ..self }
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
