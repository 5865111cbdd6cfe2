//! One request on a link, from its sending to its answer or its cancellation.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::oneshot;
use tokio::task::AbortHandle;
use undaunted::Delivery;

use super::purpose::Purpose;
use super::state::{Link, Pending};
use crate::mcp::fault::Fault;
use crate::mcp::progress::ProgressTracker;
use crate::mcp::wire::{Id, Message};
use crate::sync::lock;

/// Far from the ids that a server gives its own requests, since a cancellation names either kind.
static NEXT_ID: AtomicU64 = AtomicU64::new(1_000_001);

const REMEMBERED_TOKENS: usize = 256;

/// Dropping it before the answer cancels the request.
pub(crate) struct Exchange {
    link: Arc<Link>,
    id: Id,
    reply: oneshot::Receiver<Result<Message, Fault>>,
    /// The task that reads its HTTP response.
    stream: Option<AbortHandle>,
    /// Whether the server is to be told in so many words.
    cancel_by_notice: bool,
    is_tool_call: bool,
}

impl Link {
    pub(crate) async fn request(
        self: &Arc<Self>,
        request: Message,
        progress: Arc<ProgressTracker>,
        purpose: Purpose,
    ) -> Exchange {
        let id = Id::from(NEXT_ID.fetch_add(1, Ordering::Relaxed));
        let (sender, reply) = oneshot::channel();
        let method = request.method();
        let closing_cancels = self.channel.is_remote() && request.revision().is_some();
        let mut exchange = Exchange {
            link: self.clone(),
            id: id.clone(),
            reply,
            stream: None,
            cancel_by_notice: method != "initialize" && !closing_cancels,
            is_tool_call: method == "tools/call",
        };
        {
            let mut state = lock(&self.state);
            if let Some(fault) = &state.ended {
                let _ = sender.send(Err(fault.clone().with_delivery(Delivery::NotSent)));
                return exchange;
            }
            state.history.probed |= method == "server/discover";
            state.history.started |= !matches!(method, "initialize" | "server/discover");
            state.abandoned.retain(|token| Some(token) != progress.token());
            let told_before = state.unnamed.told();
            state.pending.insert(id.clone(), Pending { reply: sender, progress, purpose, sent: false, told_before });
        }
        let request = request.with_id(&id);
        exchange.stream = self.channel.request(self, id, request).await;
        exchange
    }

    /// Sends a harmless request of our own, and waits for its answer.
    pub(crate) async fn ask(self: &Arc<Self>, request: Message) -> Result<Message, Fault> {
        let progress = ProgressTracker::untimed(&request);
        progress.mute();
        self.request(request, progress, Purpose::Read).await.answer().await
    }
}

impl Exchange {
    /// The server's response, still under our id. The future may be dropped and made again until it is ready.
    pub(crate) async fn answer(&mut self) -> Result<Message, Fault> {
        let answer = (&mut self.reply).await.unwrap_or_else(|_| Err(Fault::broken("the wrapper is shutting down")))?;
        lock(&self.link.state).history.worked |= self.is_tool_call;
        Ok(answer)
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let mut state = lock(&self.link.state);
        let Some(pending) = state.pending.remove(&self.id) else { return };
        state.unnamed.abandon(&self.id);
        state.abandoned.extend(pending.progress.token().cloned());
        if state.abandoned.len() > REMEMBERED_TOKENS {
            state.abandoned.pop_front();
        }
        if let Some(stream) = &self.stream {
            stream.abort();
        }
        if pending.sent && self.cancel_by_notice {
            let (link, notice) = (self.link.clone(), Message::cancellation(&self.id, "timed out or cancelled"));
            tokio::spawn(async move { link.tell(notice).await });
        }
    }
}
