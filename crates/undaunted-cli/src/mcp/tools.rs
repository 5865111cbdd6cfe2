//! How each tool is to be called: whether it is safe, its policy, its fallbacks and its gate.

use std::collections::{BTreeSet, HashSet};
use std::sync::Mutex;
use std::time::Duration;

use undaunted::gate::Gates;
use undaunted::ledger::Write;
use undaunted::text::printable;
use undaunted::{Effect, Gate, Plan, Policy, Target};

use super::catalogue::Catalogue;
use crate::config::Mcp;
use crate::sync::lock;
use crate::text::nearest;

/// Clients give up on a silent call after this long, and we answer a little sooner.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(60);
const ANSWER_WITHIN: Duration = Duration::from_secs(55);

const WRITE_GRACE: Duration = Duration::from_mins(10);

/// A model can make up names without end.
const MAX_WARNINGS: usize = 1024;

pub(crate) struct Tools {
    settings: Mcp,
    scope: String,
    gates: Gates,
    warned_of: Mutex<HashSet<String>>,
}

impl Tools {
    pub(crate) fn new(settings: Mcp, scope: String, gates: Gates) -> Self {
        warn_of_stream_timeouts(&settings);
        Self { settings, scope, gates, warned_of: Mutex::default() }
    }

    pub(super) fn general_policy(&self) -> &Policy {
        &self.settings.policy
    }

    pub(super) fn policy(&self, name: &str) -> &Policy {
        self.settings.tools.get(name).map_or(&self.settings.policy, |tool| &tool.policy)
    }

    /// How long a call may go without a sign of life. A user who sets a timeout longer than the usual clients' is taken
    /// to have a client that waits that long.
    pub(super) fn budget(&self, policy: &Policy) -> Option<Duration> {
        match (self.settings.answer_within, policy.timeout()) {
            (Some(limit), _) => limit.0,
            (None, Some(timeout)) if timeout <= CLIENT_TIMEOUT => Some(ANSWER_WITHIN),
            (None, timeout) => timeout,
        }
    }

    /// The tool, then its fallbacks.
    pub(super) fn chain<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        let fallbacks = self.settings.tools.get(name).into_iter().flat_map(|tool| &tool.fallbacks);
        std::iter::once(name).chain(fallbacks.map(String::as_str))
    }

    /// Whether the tool is safe, if that does not depend on its annotations.
    pub(super) fn declared_safe(&self, name: &str) -> Option<bool> {
        self.settings.tools.get(name).and_then(|tool| tool.safe).or_else(|| {
            let named = self.settings.safe.iter().any(|pattern| pattern.matches(name));
            (named || !self.settings.trust_annotations).then_some(named)
        })
    }

    pub(super) fn plan(&self, name: &str, catalogue: &Catalogue) -> Plan {
        let is_safe = |name| self.declared_safe(name).unwrap_or_else(|| catalogue.is_annotated_safe(name));
        let safe = is_safe(name);
        // A safe call is repeated freely and leaves no record, so it must not end up at a write.
        let usable = self.chain(name).filter(|&tool| {
            let usable = !safe || tool == name || is_safe(tool);
            if !usable {
                self.warn_of_write(tool, &format!("it is not used as a fallback for `{}`", printable(name)));
            }
            usable
        });
        let targets = usable.map(|tool| Target::ungated(tool).with_gate(self.gate(tool)));
        let effect = if safe { Effect::Safe } else { Effect::SingleRequestWrite };
        Plan::over(name, self.policy(name).clone(), targets).with_effect(effect)
    }

    /// The name is the same in every process that wraps this server.
    fn gate(&self, name: &str) -> Gate {
        self.gates.get(&format!("mcp/{}/{name}", self.scope))
    }

    /// Gives a write its scope, and what the settings say of every write.
    pub(super) fn configure(&self, write: Write) -> Write {
        let Mcp { unknown_hold, keep_for, labels, .. } = &self.settings;
        let mut write = write.with_scope(&self.scope).with_grace(self.write_grace());
        if let Some(hold) = unknown_hold {
            write = write.with_unknown_hold(hold.0);
        }
        if let Some(keep_for) = keep_for {
            write = write.with_keep_for(keep_for.0);
        }
        labels.iter().fold(write, |write, (name, value)| write.with_label(name, value))
    }

    pub(super) fn write_grace(&self) -> Duration {
        self.settings.write_grace.map_or(WRITE_GRACE, |grace| grace.0)
    }

    /// After the last page of a listing: names, once, each configured tool that the server lacks.
    pub(super) fn warn_of_unlisted(&self, catalogue: &Catalogue) {
        let listed = catalogue.names();
        for name in self.settings.tools.keys().flat_map(|name| self.chain(name)) {
            let is_unlisted = !listed.is_empty() && !listed.iter().any(|tool| tool == name);
            if is_unlisted && lock(&self.warned_of).insert(name.to_owned()) {
                let meant = nearest(name, listed.iter().map(String::as_str));
                let hint = meant.map(|meant| format!("; did you mean `{}`?", printable(meant))).unwrap_or_default();
                tracing::warn!("`[mcp.tools]` names `{}`, which this server does not list{hint}", printable(name));
            }
        }
    }

    /// Warns once of what a tool has lost by counting as a write, unless the user has declared it one.
    pub(super) fn warn_of_write(&self, name: &str, cost: &str) {
        let mut warned_of = lock(&self.warned_of);
        let chosen = self.settings.tools.get(name).is_some_and(|tool| tool.safe.is_some());
        if !chosen && warned_of.len() < MAX_WARNINGS && warned_of.insert(name.to_owned()) {
            let name = printable(name);
            tracing::warn!(
                "`{name}` counts as a write, so {cost}. If repeating it is harmless, pass `--safe {name}`, or list it \
                 in `safe` under `[mcp]`"
            );
        }
    }
}

/// An MCP answer comes whole, so there is no first token or gap for these to time.
fn warn_of_stream_timeouts(settings: &Mcp) {
    let policies = settings.tools.values().map(|tool| &tool.policy).chain([&settings.policy]);
    for name in policies.flat_map(Policy::stream_settings).collect::<BTreeSet<_>>() {
        tracing::warn!("`{name}` has no effect on MCP calls; use `timeout`, which progress starts afresh");
    }
}
