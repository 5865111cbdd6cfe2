//! What the client has told the server once, and every later instance of the server must be told again.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::timeout;
use undaunted::{Failure, Kind};

use crate::mcp::fault::Fault;
use crate::mcp::link::Link;
use crate::mcp::wire::{Message, Role};

/// As long as a client would wait.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(60);
const SETTING_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub(super) struct Replay {
    initialize: Option<Message>,
    initialized: Option<Message>,
    /// With no handshake, this shows that the server is up before a write is trusted to it.
    discover: Option<Message>,
    log_level: Option<Message>,
    subscriptions: BTreeMap<String, Message>,
    /// An earlier instance asked for the client's roots, so the next will too.
    pub(super) needs_roots: bool,
}

impl Replay {
    pub(super) fn remember(&mut self, message: &Message) {
        let uri = || message.get::<String>(&["uri"]).unwrap_or_default();
        match message.method() {
            "initialize" => *self = Self { initialize: Some(message.clone()), ..Self::default() },
            "notifications/initialized" => self.initialized = Some(message.clone()),
            "server/discover" => self.discover = Some(message.clone()),
            "logging/setLevel" => self.log_level = Some(message.clone()),
            "resources/subscribe" => drop(self.subscriptions.insert(uri(), message.clone())),
            "resources/unsubscribe" => drop(self.subscriptions.remove(&uri())),
            _ => {}
        }
    }

    /// The client sees none of the answers.
    pub(super) async fn onto(self, link: &Arc<Link>) -> Result<(), Fault> {
        if let Some(handshake) = self.initialize.or(self.discover) {
            let silence = || Failure::new(Kind::Timeout).with_reason("the restarted server did not answer");
            let answer = timeout(HANDSHAKE_TIMEOUT, link.ask(handshake)).await.map_err(|_| silence())??;
            if answer.role() == Role::Error {
                let words = answer.get(&["message"]).unwrap_or_default();
                return Err(Fault::broken("the restarted server refused the handshake").with_words(words));
            }
        }
        if let Some(initialized) = self.initialized {
            link.tell(initialized).await;
            if self.needs_roots {
                link.wait_for_roots().await;
            }
        }
        // A resource may be gone for good, which is no reason to leave the tools down.
        let settings = self.log_level.into_iter().chain(self.subscriptions.into_values()).map(async |request| {
            let method = request.method().to_owned();
            let answer = timeout(SETTING_TIMEOUT, link.ask(request)).await;
            if !matches!(answer, Ok(Ok(answer)) if answer.role() == Role::Result) {
                tracing::warn!("the restarted server did not accept the client's earlier `{method}`");
            }
        });
        join_all(settings).await;
        Ok(())
    }
}
