//! What all of a proxy's calls have in common.

use std::sync::Arc;
use std::time::Instant;

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use undaunted::dialect::Rules;
use undaunted::gate::Gates;
use undaunted::store::Store;

use super::connections::Connections;
use super::guard::Guard;
use super::limits::{Budget, MAX_CALLS};
use super::metrics::Metrics;
use super::observer::Observer;
use super::route::Route;
use super::sdk::Repeats;
use super::stream::Aliases;
use crate::chaos::Chaos;
use crate::config::{Config, Server};
use crate::descriptors;
use crate::http_client::HttpClient;
use crate::reports::ReportFile;

/// What a proxy is made from.
pub(crate) struct Options {
    pub(crate) config: Config,
    pub(crate) client: HttpClient,
    /// For the writes of `http` routes.
    pub(crate) store: Store,
    pub(crate) chaos: Option<Arc<Chaos>>,
    pub(crate) observer: Option<Arc<dyn Observer>>,
}

impl Options {
    pub(crate) fn new(config: Config, client: HttpClient) -> Self {
        Self { config, client, store: Store::default(), chaos: None, observer: None }
    }
}

pub(super) struct Shared {
    pub(super) server: Server,
    pub(super) routes: Vec<Arc<Route>>,
    pub(super) rules: Rules,
    pub(super) guard: Guard,
    pub(super) client: HttpClient,
    pub(super) store: Store,
    pub(super) chaos: Option<Arc<Chaos>>,
    pub(super) gates: Gates,
    pub(super) aliases: Aliases,
    pub(super) repeats: Repeats,
    pub(super) connections: Arc<Connections>,
    pub(super) bytes: Budget,
    pub(super) calls: Budget,
    pub(super) metrics: Metrics,
    pub(super) reports: Option<ReportFile>,
    pub(super) observer: Option<Arc<dyn Observer>>,
    /// Connections, and the calls that have outgrown theirs.
    pub(super) tasks: TaskTracker,
    /// Cancelled when the time to drain has run out.
    pub(super) stop: CancellationToken,
}

impl Shared {
    pub(super) fn new(options: Options) -> miette::Result<Self> {
        let Options { config: Config { server, routes, rules, .. }, client, store, chaos, observer } = options;
        let metrics = Metrics::new()?;
        let routes = routes.into_iter().map(|route| Route::new(route, &metrics).map(Arc::new));
        Ok(Self {
            routes: routes.collect::<miette::Result<_>>()?,
            rules,
            guard: Guard {
                token: server.token.as_ref().map(|token| token.expose().to_owned()),
                allowed_hosts: server.allowed_hosts.clone(),
            },
            client,
            gates: store.gates(),
            store,
            chaos,
            aliases: Aliases::new(),
            repeats: Repeats::default(),
            connections: Connections::new(descriptors::for_clients()),
            bytes: Budget::new(server.max_held_bytes),
            calls: Budget::new(MAX_CALLS),
            metrics,
            reports: server.reports.as_deref().map(ReportFile::open).transpose()?,
            observer,
            tasks: TaskTracker::new(),
            stop: CancellationToken::new(),
            server,
        })
    }

    pub(super) fn calls_in_progress(&self) -> usize {
        MAX_CALLS - self.calls.available()
    }

    pub(super) fn render_metrics(&self) -> String {
        let held_bytes = self.server.max_held_bytes - self.bytes.available();
        self.metrics.render(&self.gates.statuses(Instant::now()), self.calls_in_progress(), held_bytes)
    }
}
