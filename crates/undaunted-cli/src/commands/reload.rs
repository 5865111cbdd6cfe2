//! What `undaunted serve` does on SIGHUP.

use std::io::{self, IsTerminal};

use crate::config::{Config, Server};
use crate::proxy::Proxy;
use crate::text::with_causes;

/// SIGHUP, caught from the moment that this is made.
pub(super) struct Hangups {
    #[cfg(unix)]
    signal: tokio::signal::unix::Signal,
    has_terminal: bool,
}

impl Hangups {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self {
            #[cfg(unix)]
            signal: tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?,
            has_terminal: io::stderr().is_terminal(),
        })
    }

    /// Gives `proxy` what `load` reads, at each signal. It returns if one means that the terminal has closed.
    #[cfg_attr(not(unix), allow(unused_mut))]
    pub(super) async fn reload(mut self, proxy: &Proxy, at_start: &Config, load: impl Fn() -> miette::Result<Config>) {
        loop {
            #[cfg(unix)]
            self.signal.recv().await;
            #[cfg(not(unix))]
            std::future::pending::<()>().await;
            if self.has_terminal && !io::stderr().is_terminal() {
                return;
            }
            match proxy.reload(load().and_then(|config| follow(at_start, config))) {
                Ok(()) => tracing::info!("the configuration was reloaded"),
                Err(error) => {
                    tracing::error!(
                        "the configuration was not reloaded, so the old one stays: {}",
                        with_causes(&error)
                    );
                }
            }
        }
    }
}

/// Checks `new` as a successor of the configuration that the proxy started with.
fn follow(at_start: &Config, new: Config) -> miette::Result<Config> {
    // With no file, every route would lead to its default provider.
    if let (Some(path), None) = (&at_start.path, &new.path) {
        miette::bail!("{} has gone", path.display());
    }
    warn_of_fixed_settings(&at_start.server, &new.server);
    Ok(new)
}

fn warn_of_fixed_settings(old: &Server, new: &Server) {
    let settings = [
        ("listen", old.listen != new.listen),
        ("workers", old.workers != new.workers),
        ("max_held_mib", old.max_held_bytes != new.max_held_bytes),
    ];
    for (setting, _) in settings.iter().filter(|(_, has_changed)| *has_changed) {
        tracing::warn!("a change to `server.{setting}` takes a restart");
    }
}
