//! Whoever waits for the answer to one request.

use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use super::output::Client;
use crate::mcp::wire::{Id, Message};
use crate::sync::lock;

pub(crate) struct Caller {
    pub(crate) id: Id,
    client: Arc<Client>,
    gone: CancellationToken,
    batch: Option<Arc<Batch>>,
}

impl Caller {
    pub(crate) fn new(client: &Arc<Client>, id: Id, batch: Option<Arc<Batch>>) -> Self {
        let gone = CancellationToken::new();
        lock(&client.callers).insert(id.clone(), gone.clone());
        Self { id, client: client.clone(), gone, batch }
    }

    /// Drops `work` as soon as the request is cancelled.
    ///
    /// Boxed, since each `async fn` around a future holds it twice, and a call would grow to tens of kilobytes.
    pub(crate) fn unless_gone<T>(&self, work: impl Future<Output = T>) -> impl Future<Output = Option<T>> {
        self.gone.run_until_cancelled(Box::pin(work))
    }

    /// Whether an answer given now can be counted on to arrive.
    pub(crate) fn is_listening(&self) -> bool {
        !self.gone.is_cancelled() && !self.client.left.is_cancelled()
    }

    /// Sends `response` under the caller's id, unless the request was cancelled.
    pub(crate) async fn answer(self, response: Message) {
        let (client, batch) = (self.client.clone(), self.batch.clone());
        let response = (!self.gone.is_cancelled()).then(|| response.with_id(&self.id));
        // The client may use the id again as soon as it has the answer.
        drop(self);
        match (response, batch) {
            (Some(response), Some(batch)) => batch.add(response),
            (Some(response), None) => client.send(response).await,
            (None, _) => {}
        }
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        // A cancelled request has given up its id already, perhaps to another.
        if !self.gone.is_cancelled() {
            lock(&self.client.callers).remove(&self.id);
        }
    }
}

/// Gathers the responses to a batch, and sends them as one when the last of its callers is done.
pub(crate) struct Batch {
    client: Arc<Client>,
    responses: Mutex<Vec<Message>>,
}

impl Batch {
    pub(crate) fn new(client: Arc<Client>) -> Arc<Self> {
        Arc::new(Self { client, responses: Mutex::default() })
    }

    pub(crate) fn add(&self, response: Message) {
        lock(&self.responses).push(response);
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        let responses = lock(&self.responses);
        if !responses.is_empty() {
            let line = format!("[{}]\n", responses.iter().map(Message::as_str).collect::<Vec<_>>().join(","));
            let client = self.client.clone();
            tokio::spawn(async move { client.send_line(line).await });
        }
    }
}
