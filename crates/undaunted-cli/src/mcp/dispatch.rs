//! Where each of the client's messages goes. Nothing here waits for the server, so a cancellation is always read.

use std::sync::Arc;

use serde::de::IgnoredAny;
use tokio::io::AsyncRead;

use super::call;
use super::client::{Batch, Caller};
use super::wire::{Frame, Frames, Id, LIMIT, MAX_IN_FLIGHT, Message, Packet, Role, Unreadable, code, too_large};
use super::wrapper::Wrapper;

const PARSE_ERROR: i64 = -32700;
const INVALID_REQUEST: i64 = -32600;

pub(super) async fn read(wrapper: Arc<Wrapper>, input: impl AsyncRead + Unpin) {
    let mut frames = Frames::new(input, LIMIT);
    while let Ok(Some(frame)) = frames.next().await {
        match frame {
            Frame::Line(line) if line.trim().is_empty() => {}
            Frame::Line(line) => match Packet::parse(line) {
                Ok(Packet::One(message)) => dispatch(&wrapper, message, None).await,
                Ok(Packet::Batch(items)) => {
                    let batch = Batch::new(wrapper.client.clone());
                    for item in items {
                        match item {
                            Some(message) => dispatch(&wrapper, message, Some(batch.clone())).await,
                            None => batch.add(unreadable(INVALID_REQUEST, "an item is not a JSON-RPC 2.0 message")),
                        }
                    }
                }
                Err(Unreadable(text)) => {
                    let error = match serde_json::from_str::<IgnoredAny>(&text) {
                        Ok(_) => unreadable(INVALID_REQUEST, "the line is not a JSON-RPC 2.0 message"),
                        Err(cause) => unreadable(PARSE_ERROR, &format!("the line is not JSON: {cause}")),
                    };
                    wrapper.client.send(error).await;
                }
            },
            Frame::TooLarge(outline) => refuse_too_large(&wrapper, outline).await,
        }
    }
    wrapper.client.left.cancel();
}

/// The error for what has no id that can be read.
fn unreadable(code: i64, why: &str) -> Message {
    Message::error(code, why).with_id(&Id::new("null"))
}

async fn dispatch(wrapper: &Arc<Wrapper>, message: Message, batch: Option<Arc<Batch>>) {
    let client = &wrapper.client;
    let is_full = wrapper.tasks.len() >= MAX_IN_FLIGHT;
    match (message.role(), message.id()) {
        (Role::Request, Some(id)) => {
            let caller = Caller::new(client, id, batch);
            if is_full {
                let why = format!("{MAX_IN_FLIGHT} requests are in flight already, so this one was not sent");
                return caller.answer(Message::error(code::PAST_LIMIT, &why)).await;
            }
            wrapper.tasks.spawn(call::serve(wrapper.clone(), message, caller));
        }
        (Role::Notification, _) if message.method() == "notifications/cancelled" => {
            message.raw(&["requestId"]).inspect(|id| client.cancel(&Id::new(id)));
        }
        (Role::Notification, _) if is_full => tracing::warn!("a notification was dropped: too many are in flight"),
        (Role::Notification, _) => drop(wrapper.tasks.spawn(call::notify(wrapper.clone(), message))),
        (_, id) => {
            if let Some((link, id)) = id.and_then(|id| wrapper.server.close_question(&id)) {
                wrapper.tasks.spawn(async move { link.answer_question(&id, message).await });
            }
        }
    }
}

async fn refuse_too_large(wrapper: &Wrapper, outline: Option<Message>) {
    tracing::warn!("{}, and was dropped", too_large("a message from the client"));
    match outline.and_then(|outline| Some((outline.id()?, outline.is_response()))) {
        Some((id, false)) => {
            let why = too_large("the request") + ", so it was not sent";
            wrapper.client.send(Message::error(code::PAST_LIMIT, &why).with_id(&id)).await;
        }
        Some((id, true)) => {
            if let Some((link, id)) = wrapper.server.close_question(&id) {
                link.refuse(&id, &too_large("the client's answer"));
            }
        }
        None => {}
    }
}
