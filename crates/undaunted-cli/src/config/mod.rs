//! `undaunted.toml` and the flags that lie over it, resolved into what the commands run on.
//!
//! A policy is built in layers, each over the last: the preset, `[policy]`, a route's `policy`, and the flags.

mod flags;
mod mcp;
mod route;
mod secret;
mod server;
mod source;
mod target;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use undaunted::Policy;
use undaunted::policy::Settings;

pub(crate) use flags::PolicyArgs;
pub(crate) use mcp::{Mcp, Pattern};
pub(crate) use route::{Dialect, Hold, Overflow, Route};
use secret::Environment;
pub(crate) use secret::Secret;
pub(crate) use server::{Server, listen_address, needs_token};
pub(crate) use source::ConfigError;
use source::Source;
pub(crate) use target::{Target, base_url};

/// The flags of every command that reads the configuration.
#[derive(Debug, clap::Args)]
pub(crate) struct ConfigArgs {
    /// The configuration file [default: ./undaunted.toml, if there is one]
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,

    #[command(flatten)]
    policy: PolicyArgs,
}

impl ConfigArgs {
    /// Reads the configuration, and the keys that it names from the environment.
    pub(crate) fn load(&self) -> Result<Config, ConfigError> {
        self.load_from(Environment::Read(&|name| std::env::var_os(name)))
    }

    /// For a proxy that only its own child can find: the token's variable need not be set, and is not read.
    pub(crate) fn load_without_token(&self) -> Result<Config, ConfigError> {
        self.load_from(Environment::KeysOnly(&|name| std::env::var_os(name)))
    }

    /// For commands that call no route: key variables need not be set, and every key is left as `None`.
    pub(crate) fn load_without_keys(&self) -> Result<Config, ConfigError> {
        self.load_from(Environment::Ignored)
    }

    fn load_from(&self, environment: Environment<'_>) -> Result<Config, ConfigError> {
        Config::resolve(&Source::read(self.config.as_deref())?, self.policy.settings(), environment)
    }
}

/// A valid configuration.
#[derive(Debug, Clone)]
pub(crate) struct Config {
    /// The file that was read, if any.
    pub(crate) path: Option<PathBuf>,
    pub(crate) server: Server,
    /// The default routes, then the file's own by name.
    pub(crate) routes: Vec<Route>,
    pub(crate) mcp: Mcp,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    policy: Settings,
    routes: BTreeMap<String, route::RouteTable>,
    server: server::ServerTable,
    mcp: Option<mcp::McpTable>,
}

/// What is needed to turn a table of the file into its resolved form.
struct Context<'a> {
    source: &'a Source,
    environment: Environment<'a>,
    policy: &'a Settings,
    flags: &'a Settings,
}

impl Config {
    fn resolve(source: &Source, flags: &Settings, environment: Environment<'_>) -> Result<Self, ConfigError> {
        let File { policy, routes, server, mcp } = source.parse()?;
        let context = Context { source, environment, policy: &policy, flags };
        Ok(Self {
            path: source.path.clone(),
            server: server.resolve(&context)?,
            routes: route::resolve_all(routes, &context)?,
            mcp: mcp::resolve(mcp, &context)?,
        })
    }
}

impl Context<'_> {
    /// `preset` under every layer, where `own` is the `policy` of the table at `key`.
    fn layered(&self, preset: Policy, key: &str, own: &Settings) -> Result<Policy, ConfigError> {
        let policy = self.layer(&preset, "policy", self.policy)?;
        self.layer(&policy, &format!("{key}.policy"), own)?.with(self.flags).map_err(ConfigError::unplaced)
    }

    /// `policy` under the `settings` of the table at `key`.
    fn layer(&self, policy: &Policy, key: &str, settings: &Settings) -> Result<Policy, ConfigError> {
        policy.with(settings).map_err(|error| self.source.error(&format!("{key}.{}", error.setting()), error))
    }
}
