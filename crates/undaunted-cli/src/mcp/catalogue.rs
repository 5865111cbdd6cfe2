//! What the server's `tools/list` has said of each tool.

use std::collections::HashMap;
use std::sync::Mutex;

use serde_json::Value;
use serde_json::value::RawValue;

use super::mirror::Mirror;
use super::wire::Message;
use crate::sync::lock;

#[derive(Default)]
pub(super) struct Catalogue {
    state: Mutex<State>,
    /// Held while we list the tools ourselves, so that concurrent calls share one listing.
    pub(super) listing: tokio::sync::Mutex<()>,
}

/// Moves on whenever the tools may have changed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Edition(u64);

#[derive(Default)]
struct State {
    edition: Edition,
    /// The edition that has been listed to its last page.
    complete: Option<Edition>,
    tools: HashMap<String, Tool>,
}

struct Tool {
    edition: Edition,
    annotated_safe: bool,
    mirrors: Vec<Mirror>,
}

impl Catalogue {
    pub(super) fn edition(&self) -> Edition {
        lock(&self.state).edition
    }

    pub(super) fn outdate(&self) {
        lock(&self.state).edition.0 += 1;
    }

    /// Reads one page, which was asked for during `edition`.
    pub(super) fn learn(&self, edition: Edition, page: &Message) {
        let tools: Vec<&RawValue> =
            page.raw(&["tools"]).and_then(|raw| serde_json::from_str(raw).ok()).unwrap_or_default();
        let mut state = lock(&self.state);
        for tool in tools.iter().filter_map(|tool| serde_json::from_str::<Value>(tool.get()).ok()) {
            let Some(name) = tool["name"].as_str() else { continue };
            let annotated_safe =
                ["readOnlyHint", "idempotentHint"].iter().any(|hint| tool["annotations"][hint] == true);
            if state.tools.get(name).is_none_or(|known| known.edition <= edition) {
                let mirrors = Mirror::all_in(&tool["inputSchema"]);
                state.tools.insert(name.to_owned(), Tool { edition, annotated_safe, mirrors });
            }
        }
    }

    /// Every page of `edition` has been read, so a tool that was on none of them is gone.
    pub(super) fn complete(&self, edition: Edition) {
        let mut state = lock(&self.state);
        state.complete = Some(edition);
        state.tools.retain(|_, tool| tool.edition >= edition);
    }

    /// Whether listing the tools again would tell us nothing new of this one.
    pub(super) fn is_current(&self, name: &str) -> bool {
        let state = lock(&self.state);
        state.complete == Some(state.edition) || state.tools.get(name).is_some_and(|tool| tool.edition == state.edition)
    }

    pub(super) fn names(&self) -> Vec<String> {
        lock(&self.state).tools.keys().cloned().collect()
    }

    pub(super) fn is_annotated_safe(&self, name: &str) -> bool {
        lock(&self.state).tools.get(name).is_some_and(|tool| tool.annotated_safe)
    }

    pub(super) fn mirrors(&self, name: &str) -> Vec<Mirror> {
        lock(&self.state).tools.get(name).map(|tool| tool.mirrors.clone()).unwrap_or_default()
    }
}
