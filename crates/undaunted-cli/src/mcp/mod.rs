//! The MCP wrapper: stands between one client and one server, and outlives the server's failures.
//!
//! ```text
//! client ─ dispatch ─ call (a task for each request) ─ server (supervises) ─ link (one life) ─ child or http
//! ```

mod askers;
mod backoff;
mod call;
mod catalogue;
mod child;
mod client;
mod dispatch;
mod fault;
mod http;
mod link;
mod pulse;
mod scope;
mod server;
mod tools;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use tokio_util::task::TaskTracker;
use undaunted::store::Store;

pub(crate) use self::http::Endpoint;
use askers::Askers;
use client::{Client, stdio};
pub(crate) use scope::scope;
pub(crate) use server::Upstream;
use server::{Server, Shutdown};
pub(crate) use tools::Tools;

/// The most messages in hand at once, in each direction.
const MAX_IN_FLIGHT: usize = 10_000;

/// How long requests in flight may go on once the client has closed our stdin; and how much longer writes may.
const DRAIN: Duration = Duration::from_secs(3);
const WRITE_DRAIN: Duration = Duration::from_secs(7);
/// How long the last answers may take to be recorded and written.
const LAST_WORDS: Duration = Duration::from_millis(500);

/// What every call shares.
struct Wrapper {
    client: Arc<Client>,
    server: Server,
    tools: Tools,
    askers: Askers,
    store: Store,
    /// A task for each of the client's messages.
    tasks: TaskTracker,
    /// A token for each write that may still finish.
    writes: TaskTracker,
    /// Held through a step of the handshake, so that no later message overtakes it.
    turn: tokio::sync::Mutex<()>,
}

/// Serves the client on our standard streams until it leaves, or until `signal` tells us to.
pub(crate) async fn wrap(upstream: Upstream, tools: Tools, store: Store, signal: impl Future) -> miette::Result<()> {
    let client = Client::new(stdio::output());
    let server = Server::new(upstream, client.clone());
    let (askers, tasks, writes, turn) = Default::default();
    let wrapper = Arc::new(Wrapper { client, server, tools, askers, store, tasks, writes, turn });
    tokio::spawn(dispatch::read(wrapper.clone(), stdio::input()));

    let shutdown = Shutdown::default();
    let winding_down = async {
        let signalled = async {
            signal.await;
            wrapper.client.left.cancel();
            shutdown.hurry.cancel();
        };
        let drained = async {
            shutdown.hurry.run_until_cancelled(wrapper.drain()).await;
            shutdown.begun.cancel();
        };
        tokio::join!(signalled, drained, std::future::pending::<()>());
    };
    let outcome = tokio::select! {
        outcome = wrapper.server.supervise(&shutdown) => outcome,
        () = winding_down => unreachable!("it never ends"),
    };
    wrapper.tasks.close();
    let _ = timeout(LAST_WORDS, wrapper.tasks.wait()).await;
    let _ = timeout(LAST_WORDS, wrapper.client.flush()).await;
    outcome.map_err(|fault| miette::miette!("{}", fault.describe()))
}

impl Wrapper {
    /// Returns once the client has left, and what it asked for is done or has had its time.
    async fn drain(&self) {
        self.client.left.cancelled().await;
        self.tasks.close();
        self.writes.close();
        let _ = timeout(DRAIN, self.tasks.wait()).await;
        let _ = timeout(WRITE_DRAIN, self.writes.wait()).await;
    }
}
