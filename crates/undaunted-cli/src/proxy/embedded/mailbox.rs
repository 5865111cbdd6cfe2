//! What passes between a call on the engine's thread and its host.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;
use std::task::Waker;

use bytes::Bytes;
use http::response::Parts;
use tokio::sync::{Notify, mpsc};
use undaunted::{Failure, Kind, Report};

use crate::sync::lock;

/// How many bytes may wait to be read, in either direction, before their sender has to.
pub(super) const WINDOW: usize = 64 << 10;

/// Names and values. Each character of a value stands for one byte, as in Latin-1.
pub type Headers = Vec<(String, String)>;

/// What the host is to do.
#[derive(Debug)]
pub enum Order {
    /// Send this request, and tell the [`Call`](super::Call) what comes back.
    Send {
        /// Its number in the report.
        attempt: u32,
        /// Such as `POST`.
        method: String,
        /// Absolute, with any query.
        url: String,
        /// All but those of one connection, such as `host` and `content-length`.
        headers: Headers,
        /// Empty if there is none.
        body: Bytes,
        /// It goes to the client's own origin with the client's own key. If not, the host must add no credential
        /// and follow no redirect.
        is_home: bool,
    },
    /// Stop an attempt, and close its connection.
    Abort {
        /// Its number.
        attempt: u32,
    },
    /// Read on in a response whose last chunk filled the window.
    Resume {
        /// Its number.
        attempt: u32,
    },
    /// No order follows.
    Done,
}

/// What the client gets: a head, chunks, and one of the two endings.
#[derive(Debug)]
pub enum Reply {
    /// The start of the response.
    Head {
        /// Its status.
        status: u16,
        /// Its headers.
        headers: Headers,
        /// The attempt whose answer or failure it is, if there was one.
        attempt: Option<u32>,
        /// Set if that attempt got no response, so that this is an error of our own. The host may raise its own instead.
        unanswered: Option<Kind>,
    },
    /// The next piece of the body.
    Chunk(Bytes),
    /// The body is whole.
    End,
    /// The response was cut short, or the call was cancelled.
    Broken {
        /// The attempt that broke, if one did.
        attempt: Option<u32>,
    },
}

/// What the host says of an attempt.
pub(super) enum Piece {
    Queued(bool),
    Head(Box<Parts>),
    Chunk(Bytes),
    End,
    Failed(Failure),
}

/// An attempt that the host has not finished.
pub(super) struct Sending {
    pub(super) pieces: mpsc::UnboundedSender<Piece>,
    pub(super) unread: usize,
}

pub(super) struct Mailbox {
    pub(super) state: Mutex<State>,
    /// The host has changed the state.
    pub(super) changes: Notify,
    pub(super) host: Waker,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) orders: VecDeque<Order>,
    pub(super) replies: VecDeque<Reply>,
    /// The bytes in `replies`.
    pub(super) unread: usize,
    pub(super) sending: HashMap<u32, Sending>,
    /// The host has said something of an attempt since the call last ran.
    pub(super) has_news: bool,
    /// The host has been woken, and has not yet looked for orders.
    pub(super) is_asked: bool,
    /// The host has dropped the call, and will send nothing more.
    pub(super) is_deserted: bool,
    pub(super) report: Option<Report>,
    /// The attempt that the client's reply is from.
    pub(super) speaker: Option<u32>,
    pub(super) unanswered: Option<Kind>,
}

impl State {
    /// Whether the call has news to read, or no attempt of which there could be any.
    pub(super) fn is_caught_up(&self) -> bool {
        self.has_news || self.sending.is_empty() || self.sending.values().any(|sending| sending.unread > 0)
    }
}

impl Mailbox {
    pub(super) fn order(&self, order: Order) {
        self.post(|state| {
            state.orders.push_back(order);
            state.orders.len() == 1
        });
    }

    pub(super) fn reply(&self, replies: impl IntoIterator<Item = Reply>) {
        self.post(|state| {
            let was_empty = state.replies.is_empty();
            for reply in replies {
                state.unread += if let Reply::Chunk(chunk) = &reply { chunk.len() } else { 0 };
                state.replies.push_back(reply);
            }
            was_empty
        });
    }

    /// Wakes the host, only to learn that it is running.
    pub(super) fn ask(&self) {
        self.post(|state| !std::mem::replace(&mut state.is_asked, true));
    }

    /// Waits until the host has made this true.
    pub(super) async fn until(&self, holds: impl Fn(&State) -> bool) {
        loop {
            let change = self.changes.notified();
            if holds(&lock(&self.state)) {
                return;
            }
            change.await;
        }
    }

    /// The host is woken with no lock held, since waking it may wait for its interpreter.
    fn post(&self, add: impl FnOnce(&mut State) -> bool) {
        let is_news = add(&mut lock(&self.state));
        if is_news {
            self.host.wake_by_ref();
        }
    }
}

pub(super) fn listed(headers: &http::HeaderMap) -> Headers {
    let text = |value: &http::HeaderValue| value.as_bytes().iter().copied().map(char::from).collect();
    headers.iter().map(|(name, value)| (name.to_string(), text(value))).collect()
}

/// `None` if HTTP does not allow it.
pub(super) fn header((name, value): &(String, String)) -> Option<(http::HeaderName, http::HeaderValue)> {
    let latin: Option<Vec<u8>> = value.chars().map(|character| u8::try_from(character).ok()).collect();
    let value = latin.unwrap_or_else(|| value.clone().into_bytes());
    Some((name.try_into().ok()?, value.try_into().ok()?))
}
