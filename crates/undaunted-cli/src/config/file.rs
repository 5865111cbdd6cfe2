//! The whole file, and the flags that say where it is.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use undaunted::dialect::Rules;
use undaunted::policy::Settings;

use super::context::Context;
use super::flags::PolicyArgs;
use super::mcp::{self, Mcp};
use super::route::{self, Route};
use super::secret::Environment;
use super::server::{self, Server};
use super::source::{ConfigError, Source};

/// `undaunted run` shows that it is waiting, so it can afford to wait for longer than the model preset.
const WATCHED_WAIT: Duration = Duration::from_hours(1);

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
    /// For a command that has a `--config` of its own, and no policy flags.
    pub(crate) fn for_file(config: Option<PathBuf>) -> Self {
        Self { config, policy: PolicyArgs::default() }
    }

    /// Reads the configuration, and the keys that it names from the environment.
    pub(crate) fn load(&self) -> Result<Config, ConfigError> {
        self.load_from(Environment::Read(&|name| std::env::var_os(name)), &Settings::new())
    }

    /// For a proxy that only its own child can find: the token's variable need not be set, and is not read.
    /// Its model routes wait for an hour, unless the user says otherwise.
    pub(crate) fn load_without_token(&self) -> Result<Config, ConfigError> {
        self.load_from(Environment::KeysOnly(&|name| std::env::var_os(name)), &Settings::new().max_wait(WATCHED_WAIT))
    }

    /// For commands that call no route: key variables need not be set, and every key is left as `None`.
    pub(crate) fn load_without_keys(&self) -> Result<Config, ConfigError> {
        self.load_from(Environment::Ignored, &Settings::new())
    }

    fn load_from(&self, environment: Environment<'_>, model_defaults: &Settings) -> Result<Config, ConfigError> {
        Config::resolve(&Source::read(self.config.as_deref())?, model_defaults, self.policy.settings(), environment)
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
    /// The user's own classifications, for every route and tool.
    pub(crate) rules: Rules,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    policy: Settings,
    routes: BTreeMap<String, route::RouteTable>,
    server: server::ServerTable,
    mcp: Option<mcp::McpTable>,
    rules: Rules,
}

impl Config {
    /// A configuration of our own making, which names no key.
    pub(crate) fn from_text(text: String) -> Result<Self, ConfigError> {
        Self::resolve(&Source { path: None, text }, &Settings::new(), &Settings::new(), Environment::Ignored)
    }

    /// Checks the whole file, but reads only the keys of the routes that are `used`.
    pub(super) fn with_keys_of(
        source: &Source,
        flags: &Settings,
        used: impl Fn(&str) -> bool,
    ) -> Result<Self, ConfigError> {
        let model_defaults = &Settings::new();
        let mut config = Self::resolve(source, model_defaults, flags, Environment::Ignored)?;
        let File { policy, mut routes, .. } = source.parse()?;
        routes.retain(|name, _| used(name));
        let environment = Environment::KeysOnly(&|name| std::env::var_os(name));
        let context = Context { source, environment, model_defaults, policy: &policy, flags };
        let keyed = route::resolve_all(routes, &context)?;
        for route in config.routes.iter_mut().filter(|route| used(&route.name)) {
            if let Some(keyed) = keyed.iter().find(|keyed| keyed.name == route.name) {
                route.clone_from(keyed);
            }
        }
        Ok(config)
    }

    pub(super) fn resolve(
        source: &Source,
        model_defaults: &Settings,
        flags: &Settings,
        environment: Environment<'_>,
    ) -> Result<Self, ConfigError> {
        let File { policy, routes, server, mcp, rules } = source.parse()?;
        let context = Context { source, environment, model_defaults, policy: &policy, flags };
        Ok(Self {
            path: source.path.clone(),
            server: server.resolve(&context)?,
            routes: route::resolve_all(routes, &context)?,
            mcp: mcp::resolve(mcp, &context)?,
            rules,
        })
    }
}
