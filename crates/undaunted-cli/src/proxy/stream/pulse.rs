//! Keep-alives, in a form that each SDK accepts and counts as a sign of life.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::identity::Identity;
use super::{Aliases, event};
use crate::config::Server;
use crate::proxy::outlet::from_now;
use crate::proxy::request::{Api, Inbound};

pub(in crate::proxy) struct Pulse {
    api: Api,
    /// When the next keep-alive is to be sent, unless something else is sent first.
    pub(in crate::proxy) due: Instant,
    after: Duration,
    every: Duration,
    model: String,
    /// The data of the first event of the current attempt.
    opening: Option<String>,
    has_output: bool,
    identity: Option<Identity>,
    aliases: Aliases,
}

impl Pulse {
    pub(in crate::proxy) fn new(api: Api, inbound: &Inbound, server: &Server, aliases: Aliases) -> Self {
        let after = server.keep_alive_after.min(inbound.patience().unwrap_or(Duration::MAX));
        Self {
            api,
            due: from_now(after),
            after,
            every: server.keep_alive_every.min(after).max(Duration::from_millis(10)),
            model: inbound.meaning.model.clone().unwrap_or_default(),
            opening: None,
            has_output: false,
            identity: None,
            aliases,
        }
    }

    pub(in crate::proxy) fn set_opening(&mut self, data: Option<String>) {
        self.opening = data.filter(|_| matches!(self.api, Api::Chat | Api::Responses));
    }

    /// The next keep-alive.
    pub(in crate::proxy) fn beat(&mut self) -> Bytes {
        self.due = from_now(self.every);
        let opening: Value = self.opening.as_deref().and_then(|data| data.parse().ok()).unwrap_or_default();
        let created = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        match self.api {
            // Google's SDK raises on a comment.
            Api::Gemini => Bytes::from_static(b"\n"),
            Api::Messages => event(Some("ping"), &json!({"type": "ping"})),
            Api::Completions => Bytes::from_static(b": keep-alive\n\n"),
            // A comment would not do for these two: LangChain gives up after two minutes with no parsed chunk.
            Api::Chat => {
                let chunk = json!({
                    "id": opening["id"].as_str().unwrap_or("chatcmpl-keep-alive"),
                    "object": "chat.completion.chunk",
                    "created": opening["created"].as_u64().unwrap_or(created),
                    "model": opening["model"].as_str().unwrap_or(&self.model),
                    "choices": [{"index": 0, "delta": {}, "finish_reason": null}],
                });
                event(None, &chunk)
            }
            // After output, `response.in_progress` would make the JavaScript SDK forget what it has gathered.
            Api::Responses if self.has_output => {
                event(Some("keepalive"), &json!({"type": "keepalive", "sequence_number": 0}))
            }
            Api::Responses => match &self.identity {
                Some(identity) => identity.lifecycle("response.in_progress"),
                None => {
                    let identity = self.identity.insert(Identity::new(opening, &self.model, created));
                    ["response.created", "response.in_progress"].map(|kind| identity.lifecycle(kind)).concat().into()
                }
            },
        }
    }

    /// Notes that whole frames are about to be sent, and makes them agree with the keep-alives before them.
    pub(in crate::proxy) fn pass(&mut self, frames: Bytes) -> Bytes {
        self.due = from_now(self.after);
        self.has_output = true;
        if self.api == Api::Responses {
            self.opening = None;
        }
        match &self.identity {
            Some(identity) => identity.impose(&frames, &self.aliases),
            None => frames,
        }
    }
}
