//! The way to the client, and which of its requests are still to be answered.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::mcp::wire::{Id, Message};
use crate::sync::lock;

pub(crate) struct Client {
    lines: mpsc::Sender<Output>,
    /// What cancels each request that has yet to be answered.
    pub(super) callers: Mutex<HashMap<Id, CancellationToken>>,
    /// Cancelled once it has closed either stream, after which nothing is sure to reach it.
    pub(crate) left: CancellationToken,
}

enum Output {
    Line(String),
    /// Dropped when everything before it has been written.
    Flush(tokio::sync::oneshot::Sender<()>),
}

impl Client {
    pub(crate) fn new(mut stdout: impl AsyncWrite + Send + Unpin + 'static) -> Arc<Self> {
        let (lines, mut queue) = mpsc::channel(16);
        let left = CancellationToken::new();
        let open = left.clone().drop_guard();
        tokio::spawn(async move {
            let _open = open;
            while let Some(output) = queue.recv().await {
                match output {
                    Output::Line(line) => {
                        stdout.write_all(line.as_bytes()).await?;
                        stdout.flush().await?;
                    }
                    Output::Flush(done) => drop(done),
                }
            }
            std::io::Result::Ok(())
        });
        Arc::new(Self { lines, callers: Mutex::default(), left })
    }

    /// Waits while the client is slow to read, which holds the server back in turn.
    pub(crate) async fn send(&self, message: Message) {
        self.send_line(message.into_line()).await;
    }

    pub(crate) async fn send_line(&self, line: String) {
        // The queue closes only when the client has left.
        let _ = self.lines.send(Output::Line(line)).await;
    }

    pub(crate) async fn flush(&self) {
        let (done, written) = tokio::sync::oneshot::channel();
        let _ = self.lines.send(Output::Flush(done)).await;
        let _ = written.await;
    }

    /// A request that has been answered, or was never made, is let be.
    pub(crate) fn cancel(&self, id: &Id) {
        if let Some(gone) = lock(&self.callers).remove(id) {
            gone.cancel();
        }
    }
}
