//! The proxy's engine inside its client's own process, for the Python and Node bindings.
//!
//! It opens no socket. The host sends each attempt through its user's own HTTP client, as an [`Order`] tells it to,
//! so that proxies, certificates and mock transports keep working. It reports what comes back to the [`Call`], and
//! reads the [`Reply`]. Every decision and timer stays here, on one background thread.

mod address;
mod call;
mod catch_up;
mod engine;
mod link;
mod mailbox;
mod per_process;

pub use call::Call;
pub use engine::{Client, Engine, Request};
pub use mailbox::{Headers, Order, Reply};

/// The largest request that is taken. A host sends any larger one by itself.
pub const MAX_BODY: usize = super::limits::MAX_BODY;
