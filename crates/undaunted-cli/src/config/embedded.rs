//! The options of an engine that runs inside its client's process. They lie over a route, as flags lie over the file.

use std::path::PathBuf;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use undaunted::dialect::Rules;
use undaunted::policy::Settings;
use undaunted::stream::HoldBack;
use url::Url;

use super::cloud::Cloud;
use super::context::Context;
use super::dialect::Dialect;
use super::fallback::Fallback;
use super::file::Config;
use super::route::{BrokenHistory, Cut, Overflow, Route, path_patterns};
use super::secret::{Environment, Secret};
use super::source::{Source, reword};
use super::target::{Target, TargetTable};
use crate::text::nearest;

/// Stands in a target for the base URL of each request. No such name can resolve.
const CLIENTS_HOST: &str = "client.invalid";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Options {
    route: Option<String>,
    config: Option<PathBuf>,
    dialect: Option<Dialect>,
    policy: Map<String, Value>,
    fallbacks: Vec<Value>,
    hold: Option<HoldBack>,
    on_overflow: Option<Overflow>,
    on_broken_history: Option<BrokenHistory>,
    on_cut: Option<Cut>,
    safe: Option<Vec<String>>,
    reports: Option<PathBuf>,
}

impl Config {
    /// The configuration for these options. It has the one route that they choose, or else each provider's own.
    /// A target that is wherever its client sends is to be placed with [`Route::for_client_at`].
    pub(crate) fn for_embedding(options: Value) -> Result<Self, String> {
        let Value::Object(options) = options else { return Err("the options must be an object".to_owned()) };
        let mut options: Options = read(options)?;
        let rules = options.policy.remove("rules").map(serde_json::from_value::<Rules>).transpose();
        let rules = rules.map_err(|error| format!("rules: {}", reword(&error.to_string())))?;
        let settings: Settings = read(std::mem::take(&mut options.policy))?;

        let reads_file = options.route.is_some() || options.config.is_some();
        let source = reads_file.then(|| Source::read(options.config.as_deref())).transpose();
        let source = source.map_err(|error| error.to_string())?.unwrap_or_default();
        let chosen = options.chosen_route();
        let is_chosen = |name: &str| chosen.map_or(Dialect::of_provider(name).is_some(), |chosen| chosen == name);
        let falls_back_on = |name: &str| {
            let mut texts = options.fallbacks.iter().filter_map(Value::as_str);
            texts.any(|text| Fallback::parse(text).is_ok_and(|fallback| fallback.provider_name() == name))
        };
        let config = Self::with_keys_of(&source, &settings, |name| is_chosen(name) || falls_back_on(name));
        let mut config = config.map_err(|error| error.to_string())?;

        let mut routes: Vec<_> = config.routes.iter().filter(|route| is_chosen(&route.name)).cloned().collect();
        match chosen {
            _ if !routes.is_empty() => {}
            Some(name) if options.route.is_some() => return Err(no_such_route(name, &config)),
            _ => routes.push(plain_http_route(&settings)?),
        }
        for route in &mut routes {
            options.lay_over(route, &config.routes)?;
        }
        config.routes = routes;
        config.rules = rules.unwrap_or(config.rules);
        config.server.reports = options.reports.or(config.server.reports);
        Ok(config)
    }
}

impl Options {
    fn chosen_route(&self) -> Option<&str> {
        self.route.as_deref().or(self.dialect.map(Dialect::as_str))
    }

    fn lay_over(&self, route: &mut Route, all: &[Route]) -> Result<(), String> {
        if let Some(dialect) = self.dialect.filter(|dialect| *dialect != route.dialect) {
            let (name, its, clients) = (&route.name, route.dialect.as_str(), dialect.as_str());
            return Err(format!("the route `{name}` is for {its} clients, and this client speaks {clients}"));
        }
        if route.has_default_primary {
            route.targets[0] = Target::new(clients_url());
        }
        for (index, fallback) in self.fallbacks.iter().enumerate() {
            let key = format!("fallbacks[{index}]");
            let target = match fallback {
                Value::String(text) if text.contains('/') => of_provider(text, route, all).map_err(|cause| {
                    format!("{key}: {cause}; for a model at the client's own URL, give a table with only `model`")
                })?,
                Value::String(model) => of_table(&key, Map::from_iter([("model".to_owned(), json!(model))]), route)?,
                Value::Object(table) => of_table(&key, table.clone(), route)?,
                _ => return Err(format!("{key}: expected a model, a PROVIDER/MODEL, or a table with a `url`")),
            };
            if route.targets.iter().all(|earlier| earlier.name != target.name) {
                route.targets.push(target);
            }
        }
        route.hold = self.hold.unwrap_or(route.hold);
        route.on_overflow = self.on_overflow.unwrap_or(route.on_overflow);
        route.on_broken_history = self.on_broken_history.or(route.on_broken_history);
        route.on_cut = self.on_cut.unwrap_or(route.on_cut);
        if let Some(safe) = &self.safe {
            route.safe = path_patterns(safe).map_err(|cause| format!("safe: {cause}"))?;
        }
        route.contradiction().map_or(Ok(()), |(key, cause)| Err(format!("{}: {cause}", key.trim_start_matches('.'))))
    }
}

impl Route {
    /// This route, with `own` filling in for each target that is wherever its client sends.
    pub(crate) fn for_client_at(&self, own: &Target) -> Self {
        let mut route = self.clone();
        let is_clients = |(_, target): &(usize, &mut Target)| target.url.host_str() == Some(CLIENTS_HOST);
        for (index, target) in route.targets.iter_mut().enumerate().filter(is_clients) {
            target.name = target.name.replace(CLIENTS_HOST, &own.name);
            target.url = own.url.clone();
            // At Azure another model is another deployment, and so has a path of its own.
            if index > 0 && target.cloud.is_none() && own.cloud == Some(Cloud::Azure) {
                (target.cloud, target.api_version) = (own.cloud, own.api_version.clone());
                target.dialect = Some(Dialect::OpenAi);
            }
        }
        route
    }
}

fn clients_url() -> Url {
    format!("http://{CLIENTS_HOST}").parse().expect("the placeholder is a valid URL")
}

fn plain_http_route(settings: &Settings) -> Result<Route, String> {
    let route = Route::new(Dialect::Http.as_str(), Dialect::Http, vec![Target::new(clients_url())]);
    Ok(Route { policy: route.policy.with(settings).map_err(|error| error.to_string())?, ..route })
}

fn no_such_route(name: &str, config: &Config) -> String {
    let names = || config.routes.iter().map(|route| route.name.as_str());
    let hint = match nearest(name, names()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("the routes are {}", names().collect::<Vec<_>>().join(", ")),
    };
    match &config.path {
        Some(path) => format!("{} has no route `{name}`; {hint}", path.display()),
        None => format!("there is no route `{name}`, and no undaunted.toml in the working directory; {hint}"),
    }
}

fn of_provider(text: &str, route: &Route, all: &[Route]) -> Result<Target, String> {
    if route.dialect == Dialect::Http {
        return Err("the http dialect cannot be translated".to_owned());
    }
    Fallback::parse(text)?.target(all)
}

/// A table as in the file, except that its `url` may be left out, and that code may give the `api_key` itself.
fn of_table(key: &str, mut table: Map<String, Value>, route: &Route) -> Result<Target, String> {
    table.retain(|_, value| !value.is_null());
    let api_key = table.remove("api_key").map(|value| value.as_str().and_then(Secret::given));
    let api_key = api_key.map(|secret| secret.ok_or(format!("{key}.api_key: expected a line of printable ASCII")));
    if api_key.is_some() && ["api_key_env", "api_key_command", "sigv4"].iter().any(|it| table.contains_key(*it)) {
        return Err(format!("{key}: give only one of `api_key`, `api_key_env`, `api_key_command` and `sigv4`"));
    }
    let has_url = table.contains_key("url");
    table.entry("url").or_insert(clients_url().as_str().into());
    let (table, none) = (serde_json::from_value::<TargetTable>(table.into()), Settings::new());
    let table = table.map_err(|error| format!("{key}: {}", reword(&error.to_string())))?;
    let environment = Environment::KeysOnly(&|name| std::env::var_os(name));
    let context =
        Context { source: &Source::default(), environment, model_defaults: &none, policy: &none, flags: &none };
    let target = table.resolve(key, route.dialect, &route.targets, &context).map_err(|error| error.to_string())?;
    let target = Target { api_key: api_key.transpose()?.or(target.api_key), ..target };
    let differs = target.model.is_some() || target.has_own_credential();
    if !has_url && (!differs || target.dialect.is_some_and(|own| own != route.dialect)) {
        return Err(format!("{key}: it needs a `url`, unless it is another `model` or key at the client's own"));
    }
    Ok(target)
}

/// Reads each key by itself first, since serde's errors do not say which they are about.
fn read<T: DeserializeOwned>(mut table: Map<String, Value>) -> Result<T, String> {
    table.retain(|_, value| !value.is_null());
    for (name, value) in &table {
        serde_json::from_value::<T>(json!({ name: value }))
            .map_err(|error| format!("{name}: {}", reword(&error.to_string())))?;
    }
    serde_json::from_value(table.into()).map_err(|error| reword(&error.to_string()))
}
