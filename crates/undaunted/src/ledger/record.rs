//! The stored form of a write. Later releases must read it, so fields may only be added.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::arguments::KeptArguments;
use super::outcome::Receipt;
use super::presence::{Liveness, LocalView, Presence};
use super::settlement::Settlement;
use super::time::Millis;
use super::unknown::UnknownWrite;

/// One write. A derived key has a record for each deliberate call. An explicit key has one in force, and may have older
/// ones that answer only for their own calls.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Record {
    pub(crate) id: String,
    pub(crate) operation: String,
    /// The explicit key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) key: Option<String>,
    pub(crate) fingerprint: String,
    pub(crate) summary: String,
    pub(crate) state: State,
    pub(crate) started: Millis,
    pub(crate) changed: Millis,
    /// How many times it has been claimed for running.
    pub(crate) run: u32,
    /// The call that started it, for as long as that waits for the result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) caller: Option<Presence>,
    /// How many other calls have turned out to be repeats of it.
    #[serde(default)]
    pub(crate) repeats: u32,
    /// Whether its result has reached a caller, or is no longer meant for one.
    #[serde(default)]
    pub(crate) delivered: bool,
    /// Hashes of the call ids that it answers for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) calls: Vec<String>,
    /// The target that deduplicates it by its key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) receiver: Option<String>,
    /// How long its result is kept, if not for the usual time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) keep_for: Option<Millis>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) labels: BTreeMap<String, String>,
    /// For a later check of its outcome, if the summary does not hold the arguments whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) arguments: Option<KeptArguments>,
    /// The id of the write that it was made inside.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) within: Option<String>,
    /// Whether it passes on a client's request, which the client may have recorded too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) relayed: bool,
    /// If it was in doubt before it was done, when the hold on repeats began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) doubted: Option<Millis>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) settlements: Vec<Settlement>,
    /// Whether its state has changed since it was read.
    #[serde(skip)]
    pub(crate) has_changed: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Running(Presence),
    Done(Receipt),
    #[default]
    Failed,
    /// Holds a hash of the token that its continuation will bring.
    Suspended(String),
    Unknown,
}

impl Record {
    /// The state, allowing for a lapsed lease: that means unknown, never failed. The lapse is not
    /// stored, so a runner that had only stalled carries on.
    pub(crate) fn state(&self, view: &LocalView) -> &State {
        match &self.state {
            State::Running(runner) if view.liveness(runner, view.now) == Liveness::Gone => &State::Unknown,
            state => state,
        }
    }

    /// Whether it is running for a caller who has stopped waiting.
    pub(crate) fn is_abandoned(&self, view: &LocalView) -> bool {
        matches!(self.state(view), State::Running(_))
            && self.caller.as_ref().is_none_or(|caller| view.liveness(caller, view.now) == Liveness::Gone)
    }

    /// The last time that anything was heard of it.
    pub(crate) fn last_heard(&self) -> Millis {
        match &self.state {
            State::Running(runner) => runner.seen,
            _ => self.changed,
        }
    }

    pub(crate) fn is_settled(&self) -> bool {
        matches!(self.state, State::Done(_) | State::Failed)
    }

    pub(crate) fn enter(&mut self, state: State, now: Millis) {
        self.state = state;
        self.changed = now;
        self.has_changed = true;
    }

    /// Writes down what only this process knows: which of its own runners and callers are still there.
    pub(crate) fn renew(&mut self, view: &LocalView) {
        self.caller.take_if(|caller| !view.renew(caller));
        if let State::Running(runner) = &mut self.state
            && !view.renew(runner)
        {
            self.enter(State::Unknown, view.now);
        }
    }

    /// Lets go of the result, and of the arguments that were kept to check it.
    pub(crate) fn forget_contents(&mut self) {
        self.arguments = None;
        if let State::Done(receipt) = &mut self.state {
            receipt.forget_result();
        }
    }

    pub(crate) fn kept_arguments(&self) -> Option<KeptArguments> {
        self.arguments.clone().or_else(|| KeptArguments::in_summary(&self.summary, &self.fingerprint))
    }

    /// The key for the tool. A derived key would not do: a receiver that deduplicates would swallow
    /// a deliberate second call.
    pub(crate) fn tool_key(&self) -> &str {
        self.key.as_deref().unwrap_or(&self.id)
    }

    pub(crate) fn describe(&self, slot: &str) -> UnknownWrite {
        UnknownWrite {
            id: self.id.clone(),
            operation: self.operation.clone(),
            key: self.tool_key().to_owned(),
            summary: self.summary.clone(),
            still_running: false,
            started: self.started,
            labels: self.labels.clone(),
            includes: Vec::new(),
            arguments: None,
            slot: slot.to_owned(),
            run: self.run,
        }
    }
}
