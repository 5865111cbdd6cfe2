//! Which instance of the server a request should go to.

use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::{Notify, watch};

use super::replay::Replay;
use crate::mcp::catalogue::Catalogue;
use crate::mcp::client::Client;
use crate::mcp::fault::Fault;
use crate::mcp::http::Endpoint;
use crate::mcp::link::{Link, Purpose};
use crate::mcp::wire::{Id, Message};
use crate::sync::lock;

/// The server to wrap.
pub(crate) enum Upstream {
    /// A program and its arguments.
    Command(Vec<OsString>),
    Url(Arc<Endpoint>),
}

pub(crate) struct Server {
    pub(super) upstream: Upstream,
    name: OnceLock<String>,
    pub(super) client: Arc<Client>,
    pub(crate) catalogue: Arc<Catalogue>,
    pub(super) status: watch::Sender<Status>,
    /// The latest instance, which may ask the client questions before it is up.
    pub(super) latest: Mutex<Option<Arc<Link>>>,
    /// Tells the supervisor that a call is waiting.
    pub(super) wanted: Notify,
    pub(super) replay: Mutex<Replay>,
}

pub(super) enum Status {
    Starting,
    Up(Arc<Link>),
    /// The latest start failed, and another will follow.
    Down(Fault),
    /// There will be no more starts.
    Gone(Fault),
}

impl Server {
    pub(crate) fn new(upstream: Upstream, client: Arc<Client>) -> Self {
        let (name, catalogue, latest, wanted, replay) = Default::default();
        Self { upstream, name, client, catalogue, status: watch::Sender::new(Status::Starting), latest, wanted, replay }
    }

    pub(crate) fn is_remote(&self) -> bool {
        matches!(self.upstream, Upstream::Url(_))
    }

    /// The link to send a request on. If the server is down, this waits for the outcome of its next start.
    pub(crate) async fn link(&self, purpose: &Purpose) -> Result<Arc<Link>, Fault> {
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

    /// For the client's answer to a question: the instance that asked, and its own id for the question.
    pub(crate) fn close_question(&self, known_as: &Id) -> Option<(Arc<Link>, Id)> {
        let link = lock(&self.latest).clone()?;
        link.close_question(known_as).map(|id| (link, id))
    }

    /// Takes note of a message that the server has accepted, in case its next instance needs it too.
    pub(crate) fn remember(&self, message: &Message, result: Option<&Message>) {
        lock(&self.replay).remember(message);
        if let Some(name) =
            result.filter(|_| message.method() == "initialize").and_then(|it| it.get(&["serverInfo", "name"]))
        {
            let _ = self.name.set(name);
        }
    }

    /// What it calls itself, or else its program or host. Arguments and paths may hold keys.
    pub(crate) fn name(&self) -> String {
        self.name.get().cloned().unwrap_or_else(|| match &self.upstream {
            Upstream::Command(words) => Path::new(&words[0]).file_name().unwrap_or_default().display().to_string(),
            Upstream::Url(endpoint) => endpoint.url.host_str().unwrap_or_default().to_owned(),
        })
    }
}
