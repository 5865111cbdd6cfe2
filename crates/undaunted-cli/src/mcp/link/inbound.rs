//! Where each of the server's messages goes.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Link, Purpose};
use crate::mcp::fault::Fault;
use crate::mcp::wire::{Id, Message, Role, SUBSCRIPTION_ID, code, too_large};
use crate::sync::lock;

impl Link {
    pub(crate) async fn receive(self: &Arc<Self>, message: Message) {
        lock(&self.state).tasks.hear(&message);
        let onward = match (message.role(), message.method()) {
            (Role::Result | Role::Error, _) => return self.handle_response(message),
            (Role::Request, _) => self.handle_question(message),
            (_, "notifications/progress") => self.handle_progress(message),
            (_, "notifications/cancelled") => self.handle_cancellation(message),
            _ => self.handle_notification(message),
        };
        if let Some(message) = onward {
            self.client.send(message).await;
        }
    }

    /// Takes the top level of a message that was past the limit.
    pub(crate) fn receive_too_large(self: &Arc<Self>, outline: Option<Message>) {
        tracing::warn!("{}, and was dropped", too_large("a message from the server"));
        match outline.and_then(|outline| Some((outline.id()?, outline.is_response()))) {
            Some((id, true)) => self.settle(&id, Err(Fault::too_large())),
            Some((id, false)) => self.refuse(&id, &too_large("the request")),
            None => {}
        }
    }

    /// Answers one of the server's requests with an error.
    pub(crate) fn refuse(self: &Arc<Self>, id: &Id, why: &str) {
        let (link, refusal) = (self.clone(), Message::error(code::PAST_LIMIT, why).with_id(id));
        tokio::spawn(async move { link.tell(refusal).await });
    }

    /// A response that nobody waits for is late, and is dropped.
    fn handle_response(&self, response: Message) {
        self.clear_doubt();
        lock(&self.state).history.started = true;
        match response.id() {
            Some(id) => self.settle(&id, Ok(response)),
            None => tracing::warn!(code = response.error_code(), "the server sent an error that names no request"),
        }
    }

    /// A request does not say which call it serves, so it stops the clock of each that is in flight.
    fn handle_question(self: &Arc<Self>, request: Message) -> Option<Message> {
        let pauses = match request.method() {
            "ping" => Vec::new(),
            _ => lock(&self.state).pending.values().map(|pending| pending.pulse.pause()).collect(),
        };
        self.client.questions.open(self, request, pauses)
    }

    fn handle_progress(&self, notice: Message) -> Option<Message> {
        let Some(token) = notice.raw(&["progressToken"]).map(Id::new) else { return Some(notice) };
        let state = lock(&self.state);
        match state.pending.values().find(|pending| pending.pulse.token() == Some(&token)) {
            Some(pending) => {
                self.clear_doubt();
                pending.pulse.handle_progress(notice)
            }
            // A task goes on reporting under the token of the request that made it.
            None => (!state.abandoned.contains(&token)).then_some(notice),
        }
    }

    /// The server cancels a question of its own, or ends a subscription.
    fn handle_cancellation(&self, notice: Message) -> Option<Message> {
        let id = Id::new(notice.raw(&["requestId"])?);
        if let Some(known_as) = self.client.questions.withdraw(self, &id) {
            return Some(notice.with(&["requestId"], known_as.as_json()));
        }
        let is_listen = matches!(lock(&self.state).pending.get(&id)?.purpose, Purpose::Listen(_));
        if is_listen {
            self.settle(&id, Ok(notice));
        }
        None
    }

    fn handle_notification(&self, notice: Message) -> Option<Message> {
        if notice.method() == "notifications/tools/list_changed" {
            self.catalogue.outdate();
        }
        let Some(id) = notice.raw(SUBSCRIPTION_ID).map(Id::new) else { return Some(notice) };
        let Purpose::Listen(subscription) = lock(&self.state).pending.get(&id)?.purpose.clone() else { return None };
        let repeated = notice.method() == "notifications/subscriptions/acknowledged"
            && subscription.acknowledged.swap(true, Ordering::Relaxed);
        (!repeated).then(|| notice.with(SUBSCRIPTION_ID, subscription.id.as_json()))
    }
}
