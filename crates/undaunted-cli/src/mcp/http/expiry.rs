//! Tells a session that the server has lost from a request that it refuses.
//!
//! The specification says 404, but servers say it in many other ways. A new session loses the server's state, so a
//! refusal that may have another cause is checked with a ping, which only a lost session fails.

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::StatusCode;
use serde_json::json;
use tokio::time::timeout;
use undaunted::failure::Circumstance;
use undaunted::{Action, Delivery, Failure, Kind};

use super::session::Session;
use crate::mcp::fault::Fault;
use crate::mcp::link::Link;
use crate::mcp::wire::{Message, Role};
use crate::sync::lock;

const METHOD_NOT_FOUND: i64 = -32601;
const PING_TIMEOUT: Duration = Duration::from_secs(5);

/// How long a refusal stands, once a new session has met it too.
const STANDS_FOR: Duration = Duration::from_secs(30);

/// An error in answer to a request that was made in a session.
pub(super) struct Refusal<'a> {
    pub(super) method: &'a str,
    pub(super) status: StatusCode,
    pub(super) body: &'a str,
    /// The body, if it is JSON-RPC.
    pub(super) error: Option<&'a Message>,
}

impl Refusal<'_> {
    /// If the session is lost, this retires its link, and returns the failure that sends the request to the next.
    pub(super) async fn ends_session(&self, session: &Session, link: &Arc<Link>) -> Option<Fault> {
        let delivery = if self.is_plain_expiry() { Delivery::Refused } else { self.investigate(session, link).await? };
        link.retire();
        let expired = Failure::new(Kind::NotFound).with_circumstance(Circumstance::SessionExpired);
        Some(expired.with_action(Action::Retry).with_delivery(delivery).with_reason("the session has expired").into())
    }

    /// Servers built on the TypeScript SDK's examples say 400, and why.
    fn is_plain_expiry(&self) -> bool {
        let words = self.words().unwrap_or_default().to_lowercase();
        match self.status {
            StatusCode::NOT_FOUND => self.error.and_then(Message::error_code) != Some(METHOD_NOT_FOUND),
            StatusCode::BAD_REQUEST => words.contains("valid session") || words.contains("server not initialized"),
            _ => false,
        }
    }

    async fn investigate(&self, session: &Session, link: &Arc<Link>) -> Option<Delivery> {
        let is_client_error = self.status.is_client_error() && !matches!(self.status.as_u16(), 408 | 413 | 429);
        if !is_client_error && !names_session(self.body) {
            note_answer(session, self.method, self.status);
            return None;
        }
        let needs_proof = {
            let renewals = &mut *lock(&session.endpoint.renewals);
            if !link.is_retired() && renewals.on_trial.as_ref().is_some_and(|(_, since)| since.elapsed() < STANDS_FOR) {
                renewals.was_in_vain = true;
                return None;
            }
            // A 400 that is not JSON-RPC comes from in front of the tools, where sessions are looked up.
            renewals.was_in_vain || self.error.is_some() || self.status != StatusCode::BAD_REQUEST
        };
        let delivery = if needs_proof { self.try_a_ping(link).await? } else { Delivery::Refused };
        if !link.is_retired() {
            lock(&session.endpoint.renewals).on_trial = Some((self.method.to_owned(), Instant::now()));
        }
        Some(delivery)
    }

    /// If a ping is refused too, returns what that says of the request. The session may have ended while the request
    /// ran, so it counts as turned away only if its status says so, or the ping meets the very same words.
    async fn try_a_ping(&self, link: &Arc<Link>) -> Option<Delivery> {
        if self.method == "ping" {
            return None;
        }
        let (is_refused, error) =
            match timeout(PING_TIMEOUT, link.ask(Message::request("ping", json!({})))).await.ok()? {
                Ok(answer) => (answer.role() == Role::Error && names_session(answer.as_str()), Some(answer)),
                Err(Fault { failure, answer, .. }) => {
                    let is_alike = failure.status == Some(self.status.as_u16());
                    (is_alike || failure.is(Circumstance::SessionExpired), answer.map(|answer| *answer))
                }
            };
        if !is_refused || error.as_ref().and_then(Message::error_code) == Some(METHOD_NOT_FOUND) {
            return None;
        }
        let is_same = self.words().is_some() && self.words() == error.and_then(|error| error.get(&["message"]));
        let was_turned_away = self.status.is_client_error() || self.status.is_success() && is_same;
        Some(if was_turned_away { Delivery::Refused } else { Delivery::Unknown })
    }

    fn words(&self) -> Option<String> {
        self.error?.get(&["message"])
    }
}

/// Once a new session has answered the method that the last one refused, a later refusal may renew it again.
pub(super) fn note_answer(session: &Session, method: &str, status: StatusCode) {
    lock(&session.endpoint.renewals).on_trial.take_if(|(refused, _)| status.is_success() && refused == method);
}

fn names_session(text: &str) -> bool {
    let text = text.to_lowercase();
    text.contains("session") || text.contains("initiali")
}
