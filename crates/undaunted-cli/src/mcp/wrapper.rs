//! What every call shares.

use std::sync::Arc;

use tokio_util::task::TaskTracker;
use undaunted::dialect::Rules;
use undaunted::store::Store;

use super::askers::Askers;
use super::client::Client;
use super::server::Server;
use super::tools::Tools;
use crate::reports::ReportFile;

pub(super) struct Wrapper {
    pub(super) client: Arc<Client>,
    pub(super) server: Server,
    pub(super) tools: Tools,
    pub(super) askers: Askers,
    pub(super) store: Store,
    pub(super) rules: Rules,
    pub(super) reports: Option<ReportFile>,
    /// A task for each of the client's messages.
    pub(super) tasks: TaskTracker,
    /// A token for each write that may still finish.
    pub(super) writes: TaskTracker,
    /// Held through a step of the handshake, so that no later message overtakes it.
    pub(super) turn: tokio::sync::Mutex<()>,
}
