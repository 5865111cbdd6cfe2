//! The `[server]` table: how the proxy listens, and its limits.

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use http::uri::Authority;
use serde::Deserialize;
use undaunted::policy::Span;

use super::context::Context;
use super::secret::Secret;
use super::source::ConfigError;

#[derive(Debug, Clone)]
pub(crate) struct Server {
    pub(crate) listen: Option<SocketAddr>,
    /// What a client must present.
    pub(crate) token: Option<Secret>,
    /// Names accepted in `Host`, besides loopback's.
    pub(crate) allowed_hosts: Vec<String>,
    pub(crate) workers: Option<NonZeroUsize>,
    /// A file to which each call's report is added as a line of JSON.
    pub(crate) reports: Option<PathBuf>,
    /// How long a streaming client hears nothing before keep-alives begin.
    pub(crate) keep_alive_after: Duration,
    pub(crate) keep_alive_every: Duration,
    /// How long calls in flight may go on after SIGTERM.
    pub(crate) drain: Duration,
    /// The limit on all requests and responses held in memory together.
    pub(crate) max_held_bytes: usize,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            listen: None,
            token: None,
            allowed_hosts: Vec::new(),
            workers: None,
            reports: None,
            keep_alive_after: Duration::from_secs(60),
            keep_alive_every: Duration::from_secs(15),
            drain: Duration::from_secs(30),
            max_held_bytes: 1 << 30,
        }
    }
}

/// Parses an address to listen on.
pub(crate) fn listen_address(text: &str) -> Result<SocketAddr, &'static str> {
    let numeric = text.replacen("localhost:", "127.0.0.1:", 1);
    numeric.parse().or(Err("expected an IP address and a port, such as 127.0.0.1:8642"))
}

/// Whether anyone beyond this machine could reach `address`, and so use the proxy's keys.
pub(crate) fn needs_token(address: SocketAddr) -> bool {
    !address.ip().to_canonical().is_loopback()
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ServerTable {
    listen: Option<String>,
    token_env: Option<String>,
    allowed_hosts: Vec<String>,
    workers: Option<NonZeroUsize>,
    reports: Option<PathBuf>,
    keep_alive_after: Option<Span>,
    keep_alive_every: Option<Span>,
    drain: Option<Span>,
    max_held_mib: Option<NonZeroUsize>,
}

impl ServerTable {
    pub(super) fn resolve(self, context: &Context<'_>) -> Result<Server, ConfigError> {
        let Context { source, environment, .. } = context;
        if self.keep_alive_every == Some(Span(Duration::ZERO)) {
            return Err(source.error("server.keep_alive_every", "it must be longer than 0s"));
        }
        let listen = self.listen.as_deref().map(listen_address).transpose();
        let listen = listen.map_err(|cause| source.error("server.listen", cause))?;
        if listen.is_some_and(needs_token) && self.token_env.is_none() {
            return Err(source.error("server.listen", "any address but loopback needs `token_env` as well"));
        }
        if let Some(index) = self.allowed_hosts.iter().position(|host| host.parse::<Authority>().is_err()) {
            let cause = "expected a host with no scheme or path, such as agents.example or agents.example:8080";
            return Err(source.error(&format!("server.allowed_hosts[{index}]"), cause));
        }
        let token = environment.token(self.token_env.as_deref());
        let folder = source.path.as_deref().and_then(|path| path.parent());
        let usual = Server::default();
        let or_usual = |span: Option<Span>, usual| span.map_or(usual, |span| span.0);
        Ok(Server {
            listen,
            token: token.map_err(|cause| source.error("server.token_env", cause))?,
            allowed_hosts: self.allowed_hosts,
            workers: self.workers,
            reports: self.reports.map(|reports| folder.unwrap_or("".as_ref()).join(crate::home::expanded(&reports))),
            keep_alive_after: or_usual(self.keep_alive_after, usual.keep_alive_after),
            keep_alive_every: or_usual(self.keep_alive_every, usual.keep_alive_every),
            drain: or_usual(self.drain, usual.drain),
            max_held_bytes: self.max_held_mib.map_or(usual.max_held_bytes, |mib| mib.get().saturating_mul(1 << 20)),
        })
    }
}
