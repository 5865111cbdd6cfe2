//! The server as calls see it: always there, or about to be again.

mod handle;
mod instance;
mod replay;
mod supervise;

pub(super) use handle::Server;
pub(crate) use handle::Upstream;
pub(super) use supervise::Shutdown;
