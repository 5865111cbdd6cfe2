//! JSON-RPC as bytes: cut into frames, read only as far as needed, and changed only where needed.

mod framing;
mod id;
mod limits;
mod message;
mod outline;
mod packet;
#[cfg(test)]
mod tests;

pub(crate) use framing::{Frame, Frames};
pub(crate) use id::Id;
pub(crate) use limits::{LIMIT, MAX_IN_FLIGHT, too_large};
pub(crate) use message::{Message, Role, Unreadable, text};
pub(crate) use packet::Packet;

/// The codes of the errors that we make up ourselves, outside the range that JSON-RPC reserves.
pub(crate) mod code {
    /// The server could not be reached, or gave no answer.
    pub(crate) const NO_ANSWER: i64 = -31001;
    /// The message is past one of our limits.
    pub(crate) const PAST_LIMIT: i64 = -31002;
}

/// Where a message names the `subscriptions/listen` request that it belongs to.
pub(crate) const SUBSCRIPTION_ID: &[&str] = &["_meta", "io.modelcontextprotocol/subscriptionId"];
