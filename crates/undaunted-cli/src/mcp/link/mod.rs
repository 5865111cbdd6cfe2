//! One life of the server: a process, or an HTTP session.
//!
//! Every request on a link gets a number of our own as its id, so that no attempt can be mistaken for another.

mod exchange;
mod health;
mod inbound;
mod tasks;

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;
use undaunted::Delivery;

use super::catalogue::Catalogue;
use super::client::Client;
use super::fault::Fault;
use super::pulse::Pulse;
use super::wire::{Id, Message};
use super::{child, http};
use crate::sync::lock;
pub(super) use exchange::{Exchange, Purpose, Subscription};
use health::Health;
use tasks::Tasks;

pub(super) enum Transport {
    Child(child::Input),
    Http(http::Session),
}

pub(super) struct Link {
    /// Which life this is, from 0.
    life: u64,
    transport: Transport,
    client: Arc<Client>,
    catalogue: Arc<Catalogue>,
    state: Mutex<State>,
    health: watch::Sender<Health>,
    /// Cancelled once new requests should go to the next life.
    retired: CancellationToken,
    owes_notice: AtomicBool,
}

#[derive(Default)]
struct State {
    pending: HashMap<Id, Pending>,
    /// The progress tokens of the latest requests that we gave up on.
    abandoned: VecDeque<Id>,
    tasks: Tasks,
    ended: Option<Fault>,
    history: History,
}

struct Pending {
    reply: oneshot::Sender<Result<Message, Fault>>,
    pulse: Arc<Pulse>,
    purpose: Purpose,
    sent: bool,
}

/// How far a life got.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct History {
    /// It was sent `server/discover`, which some older servers die of.
    pub(super) probed: bool,
    /// It answered something, or was asked for more than a greeting.
    pub(super) started: bool,
    /// It answered a tool call.
    pub(super) worked: bool,
}

impl Link {
    pub(super) fn new(life: u64, transport: Transport, client: Arc<Client>, catalogue: Arc<Catalogue>) -> Arc<Self> {
        Arc::new(Self {
            life,
            transport,
            client,
            catalogue,
            state: Mutex::default(),
            health: watch::Sender::default(),
            retired: CancellationToken::new(),
            owes_notice: AtomicBool::new(false),
        })
    }

    pub(super) fn life(&self) -> u64 {
        self.life
    }

    pub(super) fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    pub(super) fn history(&self) -> History {
        lock(&self.state).history
    }

    /// Sends a notification or a response. Neither has an answer, so neither can be known to have arrived.
    pub(super) async fn tell(self: &Arc<Self>, message: Message) {
        match &self.transport {
            Transport::Child(input) => input.send(message).await,
            Transport::Http(session) => session.tell(self, message).await,
        }
    }

    /// Notes whether a request may have reached the server. `false` if nobody waits for it any more.
    pub(super) fn mark_sent(&self, id: &Id, sent: bool) -> bool {
        lock(&self.state).pending.get_mut(id).map(|pending| pending.sent = sent).is_some()
    }

    pub(super) fn awaits(&self, id: &Id) -> bool {
        lock(&self.state).pending.contains_key(id)
    }

    pub(super) fn settle(&self, id: &Id, outcome: Result<Message, Fault>) {
        if let Some(pending) = lock(&self.state).pending.remove(id) {
            let _ = pending.reply.send(outcome);
        }
    }

    /// Takes the link out of use, and leaves the requests on it to end in their own way.
    pub(super) fn retire(&self) {
        self.retired.cancel();
    }

    pub(super) fn is_retired(&self) -> bool {
        self.retired.is_cancelled()
    }

    pub(super) async fn retired(&self) {
        self.retired.cancelled().await;
    }

    /// Takes the link out of use, and fails every request on it.
    pub(super) fn end(&self, fault: &Fault) {
        self.retire();
        let mut state = lock(&self.state);
        state.ended = Some(fault.clone());
        for (_, pending) in state.pending.drain() {
            let delivery = if pending.sent { Delivery::Unknown } else { Delivery::NotSent };
            let _ = pending.reply.send(Err(fault.clone().with_delivery(delivery)));
        }
    }

    /// Notes that an earlier life held state that this one lacks.
    pub(super) fn owe_notice(&self) {
        self.owes_notice.store(true, Ordering::Relaxed);
    }

    /// What the model should be told of that, once.
    pub(super) fn take_notice(&self) -> Option<&'static str> {
        self.owes_notice.swap(false, Ordering::Relaxed).then_some(match self.transport {
            Transport::Child(_) => {
                "[undaunted] The MCP server was restarted before this call. Any state that it kept in memory (open \
                 pages, sessions, handles) was lost, and must be set up again if it is needed."
            }
            Transport::Http(_) => {
                "[undaunted] The MCP server's session expired and was restarted before this call. Any state that it \
                 kept for the session (open pages, handles) was lost, and must be set up again if it is needed."
            }
        })
    }
}
