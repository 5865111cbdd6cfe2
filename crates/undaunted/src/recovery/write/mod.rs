//! The ledger's steps around one call: claim the write, join or verify an earlier run, record the end.
//!
//! Like the [`Recovery`](super::Recovery) that it wraps, this does no I/O. It names a [`StoreRequest`], and is
//! told the [`StoreReply`].

mod attempts;
mod replies;
mod state;
mod store_request;

pub(crate) use attempts::LateEndReader;
pub(crate) use state::{Next, WriteState};
pub(crate) use store_request::{StoreReply, StoreRequest};
