//! Keep-alives, in a form that each SDK accepts and counts as a sign of life.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::aliases::Aliases;
use super::event::event;
use super::identity::Identity;
use crate::config::Server;
use crate::proxy::request::Api;
use crate::proxy::sdk::{Caller, Timeout};

/// Keeps arithmetic on instants from overflowing.
const LONGEST: Duration = Duration::from_hours(24 * 365);

pub(in crate::proxy) struct KeepAlive {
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

impl KeepAlive {
    pub(in crate::proxy) fn new(api: Api, model: &str, caller: &Caller, server: &Server, aliases: Aliases) -> Self {
        let after = server.keep_alive_after.min(caller.timeout.map_or(LONGEST, Timeout::nearly));
        let after = if caller.is_patient() { LONGEST } else { after };
        Self {
            api,
            due: Instant::now() + after,
            after,
            every: server.keep_alive_every.min(after).max(Duration::from_millis(10)),
            model: model.to_owned(),
            opening: None,
            has_output: false,
            identity: None,
            aliases,
        }
    }

    pub(in crate::proxy) fn set_opening(&mut self, data: Option<String>) {
        self.opening = data.filter(|_| matches!(self.api, Api::Chat | Api::Responses));
    }

    /// Begins the time between two keep-alives, and returns its end.
    pub(in crate::proxy) fn put_off(&mut self) -> Instant {
        self.due = Instant::now() + self.every;
        self.due
    }

    pub(in crate::proxy) fn next(&mut self) -> Bytes {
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
        self.due = Instant::now() + self.after;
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
