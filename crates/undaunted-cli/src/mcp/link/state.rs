//! What a link knows: the requests in flight on it, and how its instance has gone.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::sync::{oneshot, watch};
use tokio::task::AbortHandle;
use tokio_util::sync::CancellationToken;
use undaunted::Delivery;

use super::purpose::Purpose;
use super::tasks::Tasks;
use super::unnamed::UnnamedErrors;
use crate::mcp::catalogue::Catalogue;
use crate::mcp::client::Client;
use crate::mcp::fault::Fault;
use crate::mcp::progress::{Pause, ProgressTracker};
use crate::mcp::wire::{Id, Message};
use crate::sync::lock;

/// How messages reach the server. What comes back is given to [`Link::receive`].
pub(crate) trait Channel: Send + Sync {
    /// Returns the task that reads the response, if the request has one of its own.
    fn request<'a>(&'a self, link: &'a Arc<Link>, id: Id, request: Message) -> BoxFuture<'a, Option<AbortHandle>>;

    fn tell<'a>(&'a self, link: &'a Arc<Link>, message: Message) -> BoxFuture<'a, ()>;

    fn is_remote(&self) -> bool;

    /// Whether the server may have been restarted unseen, and have lost the session.
    fn may_be_forgotten(&self) -> bool;
}

pub(crate) struct Link {
    /// Which instance this is, from 0.
    pub(super) instance: u64,
    pub(super) channel: Box<dyn Channel>,
    pub(super) client: Arc<Client>,
    pub(crate) catalogue: Arc<Catalogue>,
    pub(super) state: Mutex<State>,
    pub(super) health: watch::Sender<Health>,
    pub(super) roots: watch::Sender<Roots>,
    /// Cancelled once new requests should go to the next instance.
    pub(super) retired: CancellationToken,
    owes_notice: AtomicBool,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) pending: HashMap<Id, Pending>,
    /// The progress tokens of the latest requests that we gave up on.
    pub(super) abandoned: VecDeque<Id>,
    /// The server's own requests that the client has yet to answer, by the id that the client knows.
    pub(super) questions: HashMap<Id, Question>,
    pub(super) tasks: Tasks,
    pub(super) unnamed: UnnamedErrors,
    pub(super) ended: Option<Fault>,
    pub(super) history: History,
}

pub(super) struct Pending {
    pub(super) reply: oneshot::Sender<Result<Message, Fault>>,
    pub(super) progress: Arc<ProgressTracker>,
    pub(super) purpose: Purpose,
    pub(super) sent: bool,
    /// How many notifications and responses had gone to the server before it.
    pub(super) told_before: u64,
}

pub(super) struct Question {
    /// The server's id for it.
    pub(super) id: Id,
    pub(super) _pauses: Vec<Pause>,
}

#[derive(Default)]
pub(super) struct Health {
    /// What to ask a server that has answered nothing since a request timed out.
    pub(super) probe: Option<Message>,
    /// A request sent since then has timed out too.
    pub(super) twice: bool,
}

/// How far the server is in getting the client's roots.
#[derive(Clone, Default, PartialEq)]
pub(super) enum Roots {
    #[default]
    NotAsked,
    Asked(Id),
    Answered,
}

/// How far an instance got.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct History {
    /// It was sent `server/discover`, which some older servers die of.
    pub(crate) probed: bool,
    /// It answered something, or was asked for more than a handshake.
    pub(crate) started: bool,
    /// It answered a tool call.
    pub(crate) worked: bool,
}

impl Link {
    pub(crate) fn new(
        instance: u64,
        channel: Box<dyn Channel>,
        client: Arc<Client>,
        catalogue: Arc<Catalogue>,
    ) -> Arc<Self> {
        Arc::new(Self {
            instance,
            channel,
            client,
            catalogue,
            state: Mutex::default(),
            health: watch::Sender::default(),
            roots: watch::Sender::default(),
            retired: CancellationToken::new(),
            owes_notice: AtomicBool::new(false),
        })
    }

    pub(crate) fn history(&self) -> History {
        lock(&self.state).history
    }

    /// Sends a notification or a response. Neither has an answer, so neither can be known to have arrived.
    pub(crate) async fn tell(self: &Arc<Self>, message: Message) {
        lock(&self.state).unnamed.note_told();
        self.channel.tell(self, message).await;
    }

    /// Notes whether a request may have reached the server. `false` if nobody waits for it any more.
    pub(crate) fn mark_sent(&self, id: &Id, sent: bool) -> bool {
        lock(&self.state).pending.get_mut(id).map(|pending| pending.sent = sent).is_some()
    }

    pub(crate) fn awaits(&self, id: &Id) -> bool {
        lock(&self.state).pending.contains_key(id)
    }

    pub(crate) fn settle(&self, id: &Id, outcome: Result<Message, Fault>) {
        if let Some(pending) = lock(&self.state).pending.remove(id) {
            let _ = pending.reply.send(outcome);
        }
    }

    /// Takes the link out of use, and leaves the requests on it to end in their own way.
    pub(crate) fn retire(&self) {
        self.retired.cancel();
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.retired.is_cancelled()
    }

    pub(crate) async fn retired(&self) {
        self.retired.cancelled().await;
    }

    /// Takes the link out of use, and fails every request on it.
    pub(crate) fn end(&self, fault: &Fault) {
        self.retire();
        let mut state = lock(&self.state);
        state.ended = Some(fault.clone());
        for (_, pending) in state.pending.drain() {
            let delivery = if pending.sent { Delivery::Unknown } else { Delivery::NotSent };
            let _ = pending.reply.send(Err(fault.clone().with_delivery(delivery)));
        }
    }

    /// Takes note of a write's answer, in case that is a task's handle.
    pub(crate) fn watch_task(&self, answer: &Message, grace: Duration) {
        lock(&self.state).tasks.watch(answer, grace);
    }

    /// Notes that an earlier instance held state that this one lacks.
    pub(crate) fn owe_notice(&self) {
        self.owes_notice.store(true, Ordering::Relaxed);
    }

    /// What the model should be told of that, once.
    pub(crate) fn take_notice(&self) -> Option<&'static str> {
        self.owes_notice.swap(false, Ordering::Relaxed).then_some(if self.channel.is_remote() {
            "[undaunted] The MCP server's session expired and was restarted before this call. Any state that it \
             kept for the session (open pages, handles) was lost, and must be set up again if it is needed."
        } else {
            "[undaunted] The MCP server was restarted before this call. Any state that it kept in memory (open \
             pages, sessions, handles) was lost, and must be set up again if it is needed."
        })
    }
}
