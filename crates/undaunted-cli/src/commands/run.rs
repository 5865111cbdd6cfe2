//! `undaunted run`: an agent behind a proxy of its own.

mod child;
mod clouds;
mod coding_agents;
mod env_files;
mod notice;
mod providers;
mod status;
mod tally;
mod terminal;
mod waits;
mod wiring;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use miette::{IntoDiagnostic, WrapErr};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;

use super::store::StoreArg;
use crate::chaos::ChaosArgs;
use crate::config::{ConfigArgs, FallbackArgs, Server};
use crate::http_client::HttpClient;
use crate::proxy::{Mount, Options, Proxy, listen};
use crate::run_ports::Port;
use crate::telemetry::Telemetry;
use notice::notice;
use status::Status;
use tally::Tally;
use wiring::{Socket, Wiring};

/// Once the agent has gone, nobody is waiting for an answer: this is only for calls to notice, and be counted.
const DRAIN: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The agent's command and its arguments, as in `undaunted run -- python agent.py`
    #[arg(value_name = "CMD", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,

    /// Append each call's report to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    reports: Option<PathBuf>,

    /// Print no notices and no summary
    #[arg(long, short)]
    quiet: bool,

    /// Serve the status page while the agent runs, and print its address
    #[arg(long)]
    ui: bool,

    #[command(flatten)]
    fallbacks: FallbackArgs,

    #[command(flatten)]
    store: StoreArg,

    #[command(flatten)]
    config: ConfigArgs,

    #[command(flatten)]
    chaos: ChaosArgs,
}

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        let status = Status::start().into_diagnostic()?;
        let (level, log) = (if self.quiet { LevelFilter::ERROR } else { LevelFilter::WARN }, status.clone());
        crate::logging::start_through(level, move || log.clone())?;
        let telemetry = Telemetry::start();
        let mut config = self.config.load_without_token()?;
        self.fallbacks.add_to(&mut config.routes)?;
        let Wiring { sockets, bypasses, settings } = Wiring::new(config.routes, &self.command);
        bypasses.iter().for_each(notice);
        config.routes = sockets.iter().map(|socket| socket.route.clone()).collect();
        let reports = self.reports.or(config.server.reports);
        // The host names are those of a shared address.
        config.server = Server { allowed_hosts: Vec::new(), reports, drain: DRAIN, ..config.server };

        let runtime = super::process::threaded_runtime(config.server.workers.map_or(1, usize::from))?;
        let tally = (!self.quiet).then(|| Arc::new(Tally::new(status.clone())));
        let store = self.store.open()?;
        let options = Options {
            store: store.clone(),
            chaos: self.chaos.injector(),
            observer: tally.clone().map(|tally| tally as _),
            ..Options::new(config, HttpClient::from_env())
        };

        let mut agent = Command::new(&self.command[0]);
        agent.args(&self.command[1..]).envs(wiring::no_proxy(Ipv4Addr::LOCALHOST)).envs(settings);
        let shutdown = CancellationToken::new();
        let servers = runtime.block_on(serve(options, sockets, self.ui, &mut agent, &shutdown))?;
        let ended = {
            let _in_runtime = runtime.enter();
            child::run(&mut agent, &status)
        };
        shutdown.cancel();
        runtime.block_on(servers.join_all());
        // A name look-up that is still blocked must not hold up the exit.
        runtime.shutdown_timeout(Duration::from_millis(500));
        store.flush();
        drop(telemetry);
        status.finish();

        Ok(match ended {
            Ok(code) => {
                tally.inspect(|tally| tally.sum_up());
                code
            }
            Err(error) => {
                let program = self.command[0].to_string_lossy();
                let advice = if error.kind() == ErrorKind::NotFound { advice_for_missing(&program) } else { "" };
                notice(format!("cannot run {program}: {error}{advice}"));
                if error.kind() == ErrorKind::NotFound { 127 } else { 126 }
            }
        })
    }
}

/// The command is not read by a shell, which explains most programs that are not found.
fn advice_for_missing(program: &str) -> &'static str {
    match program {
        _ if program.contains('=') => "; set variables before `undaunted run`, or begin the command with `env`",
        _ if program.contains(char::is_whitespace) => "; give the command as separate words, or through `sh -c '…'`",
        _ => "",
    }
}

/// Starts a server for each socket, and gives its address to `agent`. The status page has a server of its own.
async fn serve(
    options: Options,
    sockets: Vec<Socket>,
    has_page: bool,
    agent: &mut Command,
    shutdown: &CancellationToken,
) -> miette::Result<JoinSet<()>> {
    let proxy = Proxy::new(options)?;
    let mut servers = JoinSet::new();
    if has_page {
        let (listener, address) = on_loopback()?;
        notice(format!("the status page is at http://{address}/"));
        servers.spawn(proxy.clone().serve(listener, Mount::All, shutdown.clone()));
    }
    for Socket { route, variables } in sockets {
        let (listener, address) = on_loopback()?;
        agent.envs(variables.iter().map(|variable| (variable, format!("http://{address}"))));
        let replaced = variables.into_iter().map(|name| (name.clone(), std::env::var(name).ok())).collect();
        let registration = Port { target: route.targets[0].url.to_string(), replaced }.register(address.port());
        if let Err(error) = &registration {
            tracing::info!(%error, "cannot record the port of {}, so give `undaunted mcp` a --scope", route.name);
        }
        let serving = proxy.clone().serve(listener, Mount::Route(route.name), shutdown.clone());
        servers.spawn(serving.map(|()| drop(registration)));
    }
    Ok(servers)
}

fn on_loopback() -> miette::Result<(TcpListener, SocketAddr)> {
    let listener = listen((Ipv4Addr::LOCALHOST, 0).into());
    let listener = listener.into_diagnostic().wrap_err("cannot listen on loopback")?;
    let address = listener.local_addr().into_diagnostic()?;
    Ok((listener, address))
}
