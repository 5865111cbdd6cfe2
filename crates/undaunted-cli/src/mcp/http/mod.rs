//! A server behind Streamable HTTP: with a session up to revision 2025-11-25, and without one after it.

mod channel;
mod endpoint;
mod events;
mod expiry;
mod post;
mod session;

pub(crate) use endpoint::Endpoint;
pub(super) use session::Session;
