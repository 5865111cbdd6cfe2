//! Whether whoever runs a write, or waits for its result, is still there.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::time::Millis;

/// How often a process renews its presence in records.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long a presence lasts without renewal.
pub(crate) const LEASE: Millis = 10_000;

/// A runner or a caller, as a record names it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Presence {
    pub(crate) process: String,
    #[serde(rename = "seat")]
    pub(crate) token: u64,
    pub(crate) seen: Millis,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Liveness {
    Alive,
    /// Its lease holds, but so would that of a process killed a moment ago.
    Unproven,
    Gone,
}

/// What the process that applies the rules knows at that moment.
pub(crate) struct LocalView<'a> {
    pub(crate) now: Millis,
    pub(crate) process: &'a str,
    /// Whether one of this process's tokens is still held.
    pub(crate) is_held: &'a dyn Fn(u64) -> bool,
    /// Whether another process is known for certain to have ended.
    pub(crate) has_ended: &'a dyn Fn(&str) -> bool,
}

impl LocalView<'_> {
    pub(crate) fn presence(&self, token: u64) -> Presence {
        Presence { process: self.process.to_owned(), token, seen: self.now }
    }

    pub(crate) fn is(&self, presence: &Presence, token: u64) -> bool {
        presence.process == self.process && presence.token == token
    }

    /// Another process is alive only if it has been heard from after `since`.
    pub(crate) fn liveness(&self, presence: &Presence, since: Millis) -> Liveness {
        if presence.process == self.process {
            if (self.is_held)(presence.token) { Liveness::Alive } else { Liveness::Gone }
        } else if self.now.saturating_sub(presence.seen) > LEASE || (self.has_ended)(&presence.process) {
            Liveness::Gone
        } else if presence.seen > since {
            Liveness::Alive
        } else {
            Liveness::Unproven
        }
    }

    /// Renews a presence if it is this process's own, and returns whether it may still be there.
    pub(crate) fn renew(&self, presence: &mut Presence) -> bool {
        if presence.process != self.process {
            return true;
        }
        presence.seen = self.now;
        (self.is_held)(presence.token)
    }
}
