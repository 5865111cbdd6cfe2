//! `subscriptions/listen`: one request for the client, made again of each instance of the server.

use std::sync::Arc;
use std::time::Instant;

use undaunted::Action;

use crate::mcp::backoff::Backoff;
use crate::mcp::client::Caller;
use crate::mcp::link::{Purpose, Subscription};
use crate::mcp::progress::ProgressTracker;
use crate::mcp::wire::{Id, Message, SUBSCRIPTION_ID, code};
use crate::mcp::wrapper::Wrapper;

pub(super) async fn listen(wrapper: &Wrapper, request: &Message, caller: Caller) {
    let listening = wrapper.client.left.run_until_cancelled(keep_open(wrapper, request, &caller.id));
    let Some(Some(last)) = caller.unless_gone(listening).await else { return };
    let last = last.with(SUBSCRIPTION_ID, caller.id.as_json());
    if last.is_response() {
        caller.answer(last).await;
    } else {
        wrapper.client.send(last.with(&["requestId"], caller.id.as_json())).await;
    }
}

/// Returns the message with which the server ends the subscription: a response or a cancellation.
async fn keep_open(wrapper: &Wrapper, request: &Message, id: &Id) -> Message {
    let purpose = Purpose::Listen(Arc::new(Subscription { id: id.clone(), acknowledged: false.into() }));
    let mut backoff = Backoff::default();
    loop {
        let start = Instant::now();
        let listening = async {
            let link = wrapper.server.link(&purpose).await?;
            link.request(request.clone(), ProgressTracker::untimed(request), purpose.clone()).await.answer().await
        };
        match listening.await {
            Ok(last) => return last,
            Err(fault) if fault.failure.action != Action::Retry => {
                let own = Message::error(code::NO_ANSWER, &fault.describe());
                return fault.answer.map_or(own, |answer| *answer);
            }
            // A process's restarts back off already, and a further wait would miss its first notices.
            Err(_) if !wrapper.server.is_remote() => {}
            Err(fault) => {
                tokio::time::sleep(backoff.after(start.elapsed()).max(fault.failure.wait_hint.unwrap_or_default()))
                    .await;
            }
        }
    }
}
