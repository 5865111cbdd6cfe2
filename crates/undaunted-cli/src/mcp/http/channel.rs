//! A session as a link's way to its server.

use std::sync::Arc;

use futures_util::future::{BoxFuture, FutureExt, ready};
use tokio::task::AbortHandle;

use super::session::Session;
use super::{events, post};
use crate::mcp::link::{Channel, Link};
use crate::mcp::wire::{Id, Message};

impl Channel for Session {
    /// Posts the request on a task of its own, which settles it on the link.
    fn request<'a>(&'a self, link: &'a Arc<Link>, id: Id, request: Message) -> BoxFuture<'a, Option<AbortHandle>> {
        let (session, link) = (self.clone(), link.clone());
        let task = tokio::spawn(async move {
            if link.mark_sent(&id, true)
                && let Err(fault) = post::exchange(&session, &link, &id, request).await
            {
                link.settle(&id, Err(fault));
            }
        });
        ready(Some(task.abort_handle())).boxed()
    }

    fn tell<'a>(&'a self, link: &'a Arc<Link>, message: Message) -> BoxFuture<'a, ()> {
        Box::pin(async move {
            let completes_handshake = message.method() == "notifications/initialized";
            if let Err(fault) = post::deliver(self, link, message).await {
                tracing::warn!("the server did not take a notification or a response: {}", fault.failure);
            }
            if completes_handshake {
                tokio::spawn(events::listen(self.clone(), link.clone()));
            }
        })
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn may_be_forgotten(&self) -> bool {
        self.is_out_of_touch() && self.has_id()
    }
}
