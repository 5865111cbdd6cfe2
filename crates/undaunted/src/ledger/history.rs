//! What ran and how it ended, as it is listed and searched.

use std::collections::BTreeMap;
use std::fmt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::record::{Record, State};
use super::settlement::Settlement;
use super::time::{Millis, moment};

/// One run of a write. A write that is sent again after it did not happen keeps its id, and has an entry for each run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HistoryEntry {
    /// The write's id.
    pub id: String,
    /// The tool or operation.
    pub operation: String,
    /// The key that the tool was handed.
    pub key: String,
    /// An excerpt of the arguments, with what looks like a secret masked.
    pub summary: String,
    /// How it ended, if it has.
    pub state: WriteState,
    /// What its caller said of it.
    pub labels: BTreeMap<String, String>,
    /// What people and checks have said of it, oldest first.
    pub settlements: Vec<Settlement>,
    #[serde(rename = "started_at_ms")]
    pub(crate) started: Millis,
    #[serde(rename = "changed_at_ms")]
    changed: Millis,
}

impl HistoryEntry {
    /// `state` is the record's, allowing for a lease that has lapsed.
    pub(crate) fn of(record: &Record, state: &State) -> Self {
        Self {
            id: record.id.clone(),
            operation: record.operation.clone(),
            key: record.tool_key().to_owned(),
            summary: record.summary.clone(),
            state: match state {
                State::Running(_) => WriteState::Running,
                State::Done(receipt) if receipt.is_error() => WriteState::Error,
                State::Done(_) => WriteState::Done,
                State::Failed => WriteState::Failed,
                State::Suspended(_) => WriteState::Suspended,
                State::Unknown => WriteState::Unknown,
            },
            labels: record.labels.clone(),
            settlements: record.settlements.clone(),
            started: record.started,
            changed: record.changed,
        }
    }

    /// When it was first recorded, by the store's clock.
    pub fn started_at(&self) -> SystemTime {
        moment(self.started)
    }

    /// When it entered its present state.
    pub fn changed_at(&self) -> SystemTime {
        moment(self.changed)
    }
}

/// Where a write stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WriteState {
    /// It is being sent.
    Running,
    /// It took effect.
    Done,
    /// It ended with a definite error, which is its result.
    Error,
    /// It is known not to have happened.
    Failed,
    /// It has stopped to ask something.
    Suspended,
    /// It may or may not have taken effect.
    Unknown,
}

impl fmt::Display for WriteState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// Which entries to list. The default is all of them.
///
/// ```
/// use undaunted::ledger::{HistoryFilter, WriteState};
///
/// let mut filter = HistoryFilter::default();
/// filter.operation = Some("refund".to_owned());
/// filter.states = vec![WriteState::Done];
/// assert!(undaunted::store::Store::memory().history(&filter)?.is_empty());
/// # Ok::<(), undaunted::store::StoreError>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct HistoryFilter {
    /// Only the write with this id.
    pub id: Option<String>,
    /// Only this tool or operation.
    pub operation: Option<String>,
    /// Only writes with this key.
    pub key: Option<String>,
    /// Only writes in one of these states, if any are given.
    pub states: Vec<WriteState>,
    /// Only writes with all of these labels.
    pub labels: BTreeMap<String, String>,
    /// Only writes that this person or job has settled or reopened.
    pub settled_by: Option<String>,
    /// Only writes that began or changed at this time or later.
    pub since: Option<SystemTime>,
    /// Only the latest so many.
    pub limit: Option<usize>,
}

impl HistoryFilter {
    pub(crate) fn admits(&self, entry: &HistoryEntry) -> bool {
        let texts = [(&self.id, &entry.id), (&self.operation, &entry.operation), (&self.key, &entry.key)];
        texts.iter().all(|(wanted, text)| wanted.as_ref().is_none_or(|wanted| wanted == *text))
            && (self.states.is_empty() || self.states.contains(&entry.state))
            && self.labels.iter().all(|(name, value)| entry.labels.get(name) == Some(value))
            && self.settled_by.as_ref().is_none_or(|by| entry.settlements.iter().any(|settlement| settlement.by == *by))
            && self.since.is_none_or(|since| since <= entry.changed_at())
    }
}
