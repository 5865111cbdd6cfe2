//! The wrapper's life: from the client's first message to the server's end.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use undaunted::dialect::Rules;
use undaunted::store::Store;

use super::client::{Client, stdio};
use super::dispatch;
use super::server::{Server, Shutdown, Upstream};
use super::tools::Tools;
use super::wrapper::Wrapper;
use crate::reports::ReportFile;

/// How long requests in flight may go on once the client has closed our stdin; and how much longer writes may.
const DRAIN: Duration = Duration::from_secs(3);
const WRITE_DRAIN: Duration = Duration::from_secs(7);
/// How long the last answers may take to be recorded and written.
const FINAL_FLUSH: Duration = Duration::from_millis(500);

/// What a wrapper is made from.
pub(crate) struct Options {
    pub(crate) upstream: Upstream,
    pub(crate) tools: Tools,
    pub(crate) store: Store,
    pub(crate) rules: Rules,
    pub(crate) reports: Option<ReportFile>,
}

/// Serves the client on our standard streams until it leaves, or until `signal` tells us to.
pub(crate) async fn serve(options: Options, signal: impl Future) -> miette::Result<()> {
    let Options { upstream, tools, store, rules, reports } = options;
    let client = Client::new(stdio::output());
    let server = Server::new(upstream, client.clone());
    let (askers, tasks, writes, turn) = Default::default();
    let wrapper = Arc::new(Wrapper { client, server, tools, askers, store, rules, reports, tasks, writes, turn });
    tokio::spawn(dispatch::read(wrapper.clone(), stdio::input()));

    let shutdown = Shutdown::default();
    let winding_down = async {
        let signalled = async {
            signal.await;
            wrapper.client.left.cancel();
            shutdown.hurry.cancel();
        };
        let drained = async {
            shutdown.hurry.run_until_cancelled(drain(&wrapper)).await;
            shutdown.begun.cancel();
        };
        tokio::join!(signalled, drained, std::future::pending::<()>());
    };
    let outcome = tokio::select! {
        outcome = wrapper.server.supervise(&shutdown) => outcome,
        () = winding_down => unreachable!("it never ends"),
    };
    wrapper.tasks.close();
    let _ = timeout(FINAL_FLUSH, wrapper.tasks.wait()).await;
    let _ = timeout(FINAL_FLUSH, wrapper.client.flush()).await;
    outcome.map_err(|fault| miette::miette!("{}", fault.describe()))
}

/// Returns once the client has left, and what it asked for is done or has had its time.
async fn drain(wrapper: &Wrapper) {
    wrapper.client.left.cancelled().await;
    wrapper.tasks.close();
    wrapper.writes.close();
    let _ = timeout(DRAIN, wrapper.tasks.wait()).await;
    let _ = timeout(WRITE_DRAIN, wrapper.writes.wait()).await;
}
