//! What all of a proxy's calls have in common.

use std::sync::{Arc, Mutex};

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
use super::responses::Responses;
use super::route::Route;
use super::sdk::Repeats;
use super::stream::Aliases;
use crate::chaos::Chaos;
use crate::config::{Config, Server};
use crate::descriptors;
use crate::http_client::HttpClient;
use crate::reports::ReportFile;
use crate::status_page::Monitor;
use crate::sync::lock;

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

/// A reload makes another, and a call keeps the one that it began with.
#[derive(Clone)]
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
    pub(super) responses: Responses,
    pub(super) repeats: Repeats,
    pub(super) connections: Arc<Connections>,
    pub(super) bytes: Budget,
    pub(super) calls: Budget,
    pub(super) metrics: Arc<Metrics>,
    pub(super) monitor: Arc<Monitor>,
    pub(super) reports: Option<Arc<ReportFile>>,
    pub(super) observer: Option<Arc<dyn Observer>>,
    /// Connections, and the calls that have outgrown theirs.
    pub(super) tasks: TaskTracker,
    /// Cancelled when the time to drain has run out.
    pub(super) stop: CancellationToken,
}

impl Shared {
    pub(super) fn new(options: Options) -> miette::Result<Self> {
        let Options { config, client, store, chaos, observer } = options;
        let unconfigured = Self {
            server: config.server.clone(),
            routes: Vec::new(),
            rules: Rules::default(),
            guard: Guard { token: None, allowed_hosts: Vec::new() },
            reports: None,
            client,
            gates: store.gates(),
            monitor: Arc::new(Monitor::new(store.gates())),
            store,
            chaos,
            aliases: Aliases::new(),
            responses: Responses::new(config.server.max_held_bytes),
            repeats: Repeats::default(),
            connections: Connections::new(descriptors::for_clients()),
            bytes: Budget::new(config.server.max_held_bytes),
            calls: Budget::new(MAX_CALLS),
            metrics: Arc::new(Metrics::new()?),
            observer,
            tasks: TaskTracker::new(),
            stop: CancellationToken::new(),
        };
        unconfigured.with(config)
    }

    /// The same proxy under another configuration. If that cannot be used, nothing has changed.
    fn with(&self, Config { server, routes, rules, .. }: Config) -> miette::Result<Self> {
        let ready = routes.iter().map(|route| Route::new(route.clone(), &self.metrics).map(Arc::new));
        let configured = Self {
            routes: ready.collect::<miette::Result<_>>()?,
            rules,
            guard: Guard {
                token: server.token.as_ref().map(|token| token.expose().to_owned()),
                allowed_hosts: server.allowed_hosts.clone(),
            },
            reports: server.reports.as_deref().map(ReportFile::open).transpose()?.map(Arc::new),
            server: Server { max_held_bytes: self.server.max_held_bytes, ..server },
            ..self.clone()
        };
        self.monitor.watch(&routes);
        Ok(configured)
    }

    pub(super) fn calls_in_progress(&self) -> usize {
        MAX_CALLS - self.calls.available()
    }
}

/// The [`Shared`] that new calls get. A clone is the same.
#[derive(Clone)]
pub(super) struct Current(Arc<Mutex<Arc<Shared>>>);

impl Current {
    pub(super) fn new(shared: Shared) -> Self {
        Self(Arc::new(Mutex::new(Arc::new(shared))))
    }

    pub(super) fn get(&self) -> Arc<Shared> {
        lock(&self.0).clone()
    }

    pub(super) fn configure(&self, config: Config) -> miette::Result<()> {
        let shared = Arc::new(self.get().with(config)?);
        *lock(&self.0) = shared;
        Ok(())
    }
}
