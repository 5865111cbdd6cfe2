//! The server as calls see it: always there, or about to be again.

mod replay;
mod supervise;

use std::ffi::OsString;
use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, watch};

use super::catalogue::Catalogue;
use super::client::Client;
use super::fault::Fault;
use super::http::Endpoint;
use super::link::{Link, Purpose};
use super::wire::Message;
use crate::sync::lock;
use replay::Replay;
pub(super) use supervise::Shutdown;

/// The server to wrap.
pub(crate) enum Upstream {
    /// A program and its arguments.
    Command(Vec<OsString>),
    Url(Arc<Endpoint>),
}

pub(super) struct Server {
    upstream: Upstream,
    client: Arc<Client>,
    pub(super) catalogue: Arc<Catalogue>,
    status: watch::Sender<Status>,
    /// Tells the supervisor that a call is waiting.
    wanted: Notify,
    replay: Mutex<Replay>,
}

enum Status {
    Starting,
    Up(Arc<Link>),
    /// The latest start failed, and another will follow.
    Down(Fault),
    /// There will be no more starts.
    Gone(Fault),
}

impl Server {
    pub(super) fn new(upstream: Upstream, client: Arc<Client>) -> Self {
        let (catalogue, wanted, replay) = Default::default();
        Self { upstream, client, catalogue, status: watch::Sender::new(Status::Starting), wanted, replay }
    }

    pub(super) fn is_remote(&self) -> bool {
        matches!(self.upstream, Upstream::Url(_))
    }

    /// The link to send a request on. If the server is down, this waits for the outcome of its next start.
    pub(super) async fn link(&self, purpose: &Purpose) -> Result<Arc<Link>, Fault> {
        let mut status = self.status.subscribe();
        let mut waited = false;
        loop {
            let link = match &*status.borrow_and_update() {
                Status::Up(link) => Some(link.clone()),
                Status::Down(fault) if waited => return Err(fault.clone()),
                Status::Gone(fault) => return Err(fault.clone()),
                Status::Starting | Status::Down(_) => None,
            };
            if let Some(link) = link
                && link.admits(purpose).await
            {
                return Ok(link);
            }
            self.wanted.notify_one();
            waited = status.changed().await.is_ok();
        }
    }

    /// Takes note of a message that the server has accepted, in case its next life needs it too.
    pub(super) fn remember(&self, message: &Message) {
        lock(&self.replay).remember(message);
    }
}
