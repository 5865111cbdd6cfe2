//! What a request is for, as far as the link must treat it differently.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use crate::mcp::wire::Id;

#[derive(Clone)]
pub(crate) enum Purpose {
    /// Harmless to cut short.
    Read,
    /// The server must not be replaced while this may still finish.
    Write,
    Listen(Arc<Subscription>),
}

impl Purpose {
    pub(super) fn is_listen(&self) -> bool {
        matches!(self, Self::Listen(_))
    }
}

/// A client's `subscriptions/listen`, which outlives any one link.
pub(crate) struct Subscription {
    /// The client's id for it.
    pub(crate) id: Id,
    pub(crate) acknowledged: AtomicBool,
}
