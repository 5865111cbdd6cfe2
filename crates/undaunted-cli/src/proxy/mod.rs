//! The model proxy: any agent, in any language, gets its calls through failure by changing a base URL.
//!
//! `server` accepts a connection, `dispatch` lets each request in and routes it, and `request` reads it. It then
//! becomes a `call`, which is a transport of the library's one loop and decides nothing about retrying itself.
//! `upstream` builds what each target is sent, `responder` is the way back to the client, and `sdk` allows for the
//! client's own timeout and retries. `embedded` runs the same calls for a client in this process, its `host`.

mod call;
mod cloud;
mod connections;
mod dispatch;
pub mod embedded;
mod follow_up;
pub(crate) mod guard;
mod headers;
mod host;
mod keys;
mod ledger;
mod limits;
mod locations;
mod metrics;
mod observer;
mod operator;
mod pages;
mod path;
mod problem;
mod reply;
mod request;
mod responder;
mod responses;
mod rewriting;
mod route;
mod sdk;
mod server;
mod shared;
mod socket;
mod stream;
mod upstream;

pub(crate) use dispatch::Mount;
pub(crate) use observer::{Observer, Wait};
pub(crate) use server::{Proxy, listen};
pub(crate) use shared::Options;
