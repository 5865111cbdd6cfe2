//! `undaunted serve`.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use miette::{IntoDiagnostic, WrapErr};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;

use super::process::{self, Signals};
use super::reload::Hangups;
use super::store::StoreArg;
use crate::chaos::ChaosArgs;
use crate::config::{Config, ConfigArgs, listen_address, needs_token};
use crate::http_client::HttpClient;
use crate::proxy::{Mount, Options, Proxy, listen};
use crate::telemetry::Telemetry;

const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 8642);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The address to listen on; port 0 picks a free one. An address that other machines can reach needs
    /// `server.token_env` [default: 127.0.0.1:8642]
    #[arg(long, value_name = "ADDR", value_parser = listen_address)]
    listen: Option<SocketAddr>,

    /// How many threads serve calls [default: one for each core]
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroUsize>,

    /// Append each call's report to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    reports: Option<PathBuf>,

    #[command(flatten)]
    store: StoreArg,

    #[command(flatten)]
    config: ConfigArgs,

    #[command(flatten)]
    chaos: ChaosArgs,
}

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        crate::logging::start(LevelFilter::INFO)?;
        let _telemetry = Telemetry::start();
        let config = self.load(None)?;
        let address = self.address(&config);
        let workers = self.workers.or(config.server.workers).or_else(|| std::thread::available_parallelism().ok());
        let runtime = match workers.map_or(1, NonZeroUsize::get) {
            1 => process::local_runtime()?,
            workers => process::threaded_runtime(workers)?,
        };
        crate::descriptors::raise_limit();
        let (store, chaos) = (self.store.open()?, self.chaos.injector());
        let options = Options { store: store.clone(), chaos, ..Options::new(config, HttpClient::from_env()) };
        let served = runtime.block_on(serve(options, address, || self.load(Some(address))));
        // A name look-up that is still blocked must not hold up the exit.
        runtime.shutdown_timeout(Duration::from_millis(500));
        store.flush();
        served
    }

    /// Reads the configuration. On a reload, `listening` is the address in use, whatever the file now says.
    fn load(&self, listening: Option<SocketAddr>) -> miette::Result<Config> {
        let mut config = self.config.load()?;
        config.server.reports = self.reports.clone().or(config.server.reports);
        let address = listening.unwrap_or_else(|| self.address(&config));
        miette::ensure!(
            !needs_token(address) || config.server.token.is_some(),
            help = "set `token_env` under `[server]` to the name of a variable that holds a token",
            "listening on {address} needs a token, since anyone who reaches the proxy can use its keys",
        );
        Ok(config)
    }

    fn address(&self, config: &Config) -> SocketAddr {
        self.listen.or(config.server.listen).unwrap_or(DEFAULT_ADDRESS)
    }
}

async fn serve(options: Options, address: SocketAddr, load: impl Fn() -> miette::Result<Config>) -> miette::Result<u8> {
    let routes: Vec<_> = options.config.routes.iter().map(|route| format!("/{}", route.name)).collect();
    let at_start = options.config.clone();
    let proxy = Proxy::new(options)?;
    let (mut signals, hangups) = (Signals::new().into_diagnostic()?, Hangups::new().into_diagnostic()?);
    let listener = listen(address).into_diagnostic().wrap_err_with(|| format!("cannot listen on {address}"))?;
    let address = listener.local_addr().into_diagnostic()?;
    // A service may have been started with nowhere to print.
    let _ = writeln!(std::io::stdout(), "listening on http://{address}");
    tracing::info!("routes: {}", routes.join(" "));
    tracing::info!("the status page is at http://{address}/");

    let shutdown = CancellationToken::new();
    let signalled = async {
        tokio::select! {
            () = signals.next() => {}
            () = hangups.reload(&proxy, &at_start, load) => {}
        }
        tracing::info!("finishing the calls in progress; a second signal ends them");
        shutdown.cancel();
        signals.next().await;
    };
    tokio::select! {
        () = proxy.clone().serve(listener, Mount::All, shutdown.clone()) => Ok(0),
        () = signalled => Ok(1),
    }
}
