//! A write in doubt, as callers and listings are told of it.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::arguments::KeptArguments;
use super::time::{Millis, moment};

/// A write that may or may not have taken effect.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct UnknownWrite {
    /// What to pass to `undaunted resolve`.
    pub id: String,
    /// The tool or operation.
    pub operation: String,
    /// The key that the tool was handed, by which the receiver may know the write.
    pub key: String,
    /// An excerpt of the arguments, with what looks like a secret masked.
    pub summary: String,
    /// Whether its attempt is still going, although its caller has timed out or left. It may then
    /// settle itself.
    pub still_running: bool,
    #[serde(rename = "started_at_ms")]
    pub(crate) started: Millis,
    /// What its caller said of it, such as the conversation that it belongs to.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Writes that were made inside this one and are in doubt too. They are settled with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub includes: Vec<UnknownWrite>,
    /// In a listing of pending writes, the arguments that the ledger can give back exactly.
    #[serde(skip)]
    pub arguments: Option<KeptArguments>,
    #[serde(skip)]
    pub(crate) slot: String,
    /// Which run of the record this is about, so that a stale finding cannot clear a later run.
    #[serde(skip)]
    pub(crate) run: u32,
}

impl UnknownWrite {
    /// When the write was first recorded, by the store's clock.
    pub fn started_at(&self) -> SystemTime {
        moment(self.started)
    }
}
