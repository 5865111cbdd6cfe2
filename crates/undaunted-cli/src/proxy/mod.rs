//! The model proxy: any agent, in any language, gets its calls through failure by changing a base URL.
//!
//! A request is let in and routed by `dispatch`, read by `request`, and becomes a `call`, which drives the library's
//! state machine and decides nothing about retrying itself. `upstream` builds what each target is sent, `stream`
//! decides what of a stream the client may see, and `outlet` is the way back to the client.

mod call;
mod dispatch;
mod failure;
pub(crate) mod guard;
mod headers;
mod keyed;
mod keys;
mod limits;
mod locations;
mod metrics;
mod observer;
mod outlet;
mod path;
mod problem;
mod reply;
mod request;
mod route;
mod server;
mod stream;
mod upstream;

use std::sync::Arc;

use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use undaunted::Report;
use undaunted::gate::Gates;
use undaunted::store::Store;

use crate::chaos::Chaos;
use crate::config::{Config, Server};
use crate::http_client::HttpClient;
use crate::reports::ReportFile;
use guard::Guard;
use limits::{Budget, MAX_CALLS};
use metrics::Metrics;
pub(crate) use observer::{Observer, Wait};
use request::Inbound;
use route::Route;
use stream::Aliases;

/// What a [`Proxy`] is made from.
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

/// What one listener serves.
#[derive(Debug, Clone)]
pub(crate) enum Mount {
    /// Every route, each under `/NAME`.
    All,
    /// The named route, with no prefix.
    Route(String),
}

/// The routes, gates and metrics. Clones share them, and may serve on several listeners.
#[derive(Clone)]
pub(crate) struct Proxy(Arc<Shared>);

struct Shared {
    server: Server,
    routes: Vec<Arc<Route>>,
    guard: Guard,
    client: HttpClient,
    store: Store,
    chaos: Option<Arc<Chaos>>,
    gates: Gates,
    aliases: Aliases,
    bytes: Budget,
    calls: Budget,
    metrics: Metrics,
    reports: Option<ReportFile>,
    observer: Option<Arc<dyn Observer>>,
    /// Connections, and the calls that have outgrown theirs.
    tasks: TaskTracker,
    /// Cancelled when the time to drain has run out.
    stop: CancellationToken,
}

impl Proxy {
    pub(crate) fn new(options: Options) -> miette::Result<Self> {
        let Options { config: Config { server, routes, .. }, client, store, chaos, observer } = options;
        let metrics = Metrics::new()?;
        let routes = routes.into_iter().map(|route| Route::new(route, &metrics).map(Arc::new));
        Ok(Self(Arc::new(Shared {
            routes: routes.collect::<miette::Result<_>>()?,
            guard: Guard {
                token: server.token.as_ref().map(|token| token.expose().to_owned()),
                allowed_hosts: server.allowed_hosts.clone(),
            },
            client,
            gates: store.gates(),
            store,
            chaos,
            aliases: Aliases::new(),
            bytes: Budget::new(server.max_held_bytes),
            calls: Budget::new(MAX_CALLS),
            metrics,
            reports: server.reports.as_deref().map(ReportFile::open).transpose()?,
            observer,
            tasks: TaskTracker::new(),
            stop: CancellationToken::new(),
            server,
        })))
    }

    /// Serves until `shutdown`, and then lets calls in progress finish, for at most `server.drain`.
    pub(crate) async fn serve(self, listener: TcpListener, mount: Mount, shutdown: CancellationToken) {
        tokio::select! {
            () = server::serve(self.0.clone(), listener, mount, shutdown) => {}
            never = self.0.metrics.keep_up() => match never {},
        }
    }
}

impl Shared {
    /// Tells everyone who listens how a call ended.
    fn publish(&self, route: &Route, report: &Report, inbound: &Inbound, is_compacted: bool) {
        self.metrics.count_call(route, report);
        if let Some(reports) = &self.reports {
            reports.append(report, inbound.meaning.model.as_deref(), is_compacted);
        }
        if let Some(observer) = &self.observer {
            observer.finished(report);
        }
    }

    fn calls_in_progress(&self) -> usize {
        MAX_CALLS - self.calls.available()
    }
}
