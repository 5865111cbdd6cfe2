//! Where each of the server's messages goes.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use undaunted::{Delivery, Failure, Kind};

use super::purpose::Purpose;
use super::state::Link;
use super::unnamed::Match;
use crate::mcp::fault::Fault;
use crate::mcp::wire::{Id, Message, Role, SUBSCRIPTION_ID, too_large};
use crate::sync::lock;

impl Link {
    pub(crate) async fn receive(self: &Arc<Self>, message: Message) {
        lock(&self.state).tasks.hear(&message);
        let onward = match (message.role(), message.method()) {
            (Role::Result | Role::Error, _) => return self.handle_response(message),
            (Role::Request, _) => self.open_question(message),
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

    /// A response that nobody waits for is late, and is dropped.
    fn handle_response(&self, response: Message) {
        self.clear_hang_check();
        let state = &mut *lock(&self.state);
        state.history.started = true;
        let matches = match response.id() {
            Some(id) => {
                let Some(pending) = state.pending.remove(&id) else { return };
                let _ = pending.reply.send(Ok(response));
                state.unnamed.handle_answer(&id, pending.told_before)
            }
            // Over HTTP, a request's own response is given its id before it gets here.
            None if response.role() == Role::Error && !self.channel.is_remote() => {
                tracing::warn!(code = response.error_code(), "the server sent an error that names no request");
                let in_flight = state.pending.iter().filter(|(_, it)| it.sent && !it.purpose.is_listen());
                state.unnamed.handle_error(response, in_flight.map(|(id, _)| id.clone()))
            }
            None => return tracing::warn!("the server sent a response that names no request"),
        };
        for Match { id, error, is_certain } in matches {
            let Some(pending) = state.pending.remove(&id) else { continue };
            let error = error.with_id(&id);
            let _ = pending.reply.send(if is_certain || !matches!(pending.purpose, Purpose::Write) {
                Ok(error)
            } else {
                let failure = Failure::new(Kind::Other).with_reason("the server sent an error that names no request");
                Err(Fault { answer: Some(error.into()), ..failure.into() }.with_delivery(Delivery::Unknown))
            });
        }
    }

    fn handle_progress(&self, notice: Message) -> Option<Message> {
        let Some(token) = notice.raw(&["progressToken"]).map(Id::new) else { return Some(notice) };
        let state = lock(&self.state);
        match state.pending.values().find(|pending| pending.progress.token() == Some(&token)) {
            Some(pending) => {
                self.clear_hang_check();
                pending.progress.handle_progress(notice)
            }
            // A task goes on reporting under the token of the request that made it.
            None => (!state.abandoned.contains(&token)).then_some(notice),
        }
    }

    /// The server cancels a question of its own, or ends a subscription.
    fn handle_cancellation(&self, notice: Message) -> Option<Message> {
        let id = Id::new(notice.raw(&["requestId"])?);
        if let Some(known_as) = self.withdraw_question(&id) {
            return Some(notice.with(&["requestId"], known_as.as_json()));
        }
        let is_listen = lock(&self.state).pending.get(&id)?.purpose.is_listen();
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
