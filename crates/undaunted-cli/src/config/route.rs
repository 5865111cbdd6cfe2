//! The `[routes.NAME]` tables, laid over the default routes.

use std::collections::BTreeMap;
use std::time::Duration;

use globset::{Glob, GlobSet};
use serde::{Deserialize, Serialize};
use undaunted::Policy;
use undaunted::policy::{Settings, Span};
use undaunted::stream::HoldBack;

use super::context::Context;
use super::dialect::Dialect;
use super::source::ConfigError;
use super::target::{Target, TargetTable};
use crate::text::nearest;

/// The routes that exist without a file, each with the base URL that its SDK uses.
const DEFAULTS: [(&str, Dialect, &str); 3] = [
    ("openai", Dialect::OpenAi, "https://api.openai.com/v1"),
    ("anthropic", Dialect::Anthropic, "https://api.anthropic.com"),
    ("gemini", Dialect::Gemini, "https://generativelanguage.googleapis.com"),
];

/// The paths that the proxy answers itself.
const RESERVED: [&str; 3] = ["healthz", "metrics", "status"];

/// What to do when a request is too long for a target.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Overflow {
    #[default]
    Fail,
    Compact,
}

/// What to do when a target refuses a history, as for a tool call with no result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum BrokenHistory {
    Fail,
    Repair,
}

/// What to do when a stream is cut after some of it has reached the client.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Cut {
    #[default]
    Fail,
    Continue,
}

#[derive(Debug, Clone)]
pub(crate) struct Route {
    pub(crate) name: String,
    pub(crate) dialect: Dialect,
    pub(crate) hold: HoldBack,
    pub(crate) on_overflow: Overflow,
    /// Unset, it is `repair` under `undaunted run` and `fail` elsewhere.
    pub(crate) on_broken_history: Option<BrokenHistory>,
    pub(crate) on_cut: Cut,
    pub(crate) policy: Policy,
    /// The primary, then its fallbacks. Never empty.
    pub(crate) targets: Vec<Target>,
    /// The primary is the provider's usual address, which the user has not named.
    pub(crate) has_default_primary: bool,
    /// The paths at which a request is safe to repeat, whatever its method.
    pub(crate) safe: GlobSet,
    /// Whether the receiver drops a repeat that has the same `Idempotency-Key`.
    pub(crate) deduplicates: bool,
    /// How long a keyed write is remembered once it is done, if not for the ledger's usual time.
    pub(crate) keep_for: Option<Duration>,
}

impl Route {
    /// A route with every default.
    pub(crate) fn new(name: impl Into<String>, dialect: Dialect, targets: Vec<Target>) -> Self {
        Self {
            name: name.into(),
            dialect,
            hold: HoldBack::default(),
            on_overflow: Overflow::default(),
            on_broken_history: None,
            on_cut: Cut::default(),
            has_default_primary: false,
            policy: if dialect == Dialect::Http { Policy::tool() } else { Policy::model() },
            targets,
            safe: GlobSet::empty(),
            deduplicates: false,
            keep_for: None,
        }
    }

    /// A setting that its dialect cannot honour, and why.
    pub(super) fn contradiction(&self) -> Option<(String, &'static str)> {
        let with_model = self.targets.iter().position(|target| target.model.is_some());
        Some(match with_model {
            _ if self.dialect != Dialect::Http => return None,
            Some(index) => (format!(".targets[{index}].model"), "the http dialect has no model to replace"),
            None if self.on_overflow == Overflow::Compact => {
                (".on_overflow".into(), "the http dialect has no history to compact")
            }
            None if self.on_broken_history == Some(BrokenHistory::Repair) => {
                (".on_broken_history".into(), "the http dialect has no history to repair")
            }
            None if self.on_cut == Cut::Continue => (".on_cut".into(), "the http dialect has no answer to continue"),
            None => return None,
        })
    }

    /// The variable in which `undaunted run` gives its agent this route's URL.
    pub(crate) fn variable(&self) -> String {
        format!("UNDAUNTED_{}_URL", self.name.to_uppercase().replace('-', "_"))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RouteTable {
    dialect: Option<Dialect>,
    hold: HoldBack,
    on_overflow: Overflow,
    on_broken_history: Option<BrokenHistory>,
    on_cut: Cut,
    policy: Settings,
    targets: Option<Vec<TargetTable>>,
    safe: Vec<String>,
    deduplicates: bool,
    keep_for: Option<Span>,
}

pub(super) fn path_patterns(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    patterns.iter().map(|pattern| Glob::new(pattern)).collect::<Result<Vec<_>, _>>().and_then(GlobSet::new)
}

pub(super) fn resolve_all(
    mut tables: BTreeMap<String, RouteTable>,
    context: &Context<'_>,
) -> Result<Vec<Route>, ConfigError> {
    let defaults = DEFAULTS.map(|(name, ..)| (name.to_owned(), tables.remove(name).unwrap_or_default()));
    let mut routes: Vec<Route> = Vec::new();
    for (name, table) in defaults.into_iter().chain(tables) {
        let route = table.resolve(name, context)?;
        let variable = route.variable();
        if let Some(twin) = routes.iter().find(|earlier| earlier.variable() == variable) {
            let cause = format!("this and the route `{}` would both be {variable}, so rename one", twin.name);
            return Err(context.source.error(&format!("routes.{}", route.name), cause));
        }
        routes.push(route);
    }
    Ok(routes)
}

impl RouteTable {
    fn resolve(self, name: String, context: &Context<'_>) -> Result<Route, ConfigError> {
        let key = format!("routes.{name}");
        let error = |field: &str, cause: &str| context.source.error(&format!("{key}{field}"), cause);
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte)) {
            return Err(error("", "a route's name is part of a URL, so use only letters, digits, - and _"));
        }
        if RESERVED.contains(&&*name) {
            return Err(error("", "the proxy answers this path itself, so choose another name"));
        }

        let default = DEFAULTS.into_iter().find(|(default, ..)| *default == name);
        let Some(dialect) = self.dialect.or(default.map(|(_, dialect, _)| dialect)) else {
            let meant = nearest(&name, DEFAULTS.map(|(name, ..)| name));
            let hint = meant.map(|meant| format!("; or did you mean `routes.{meant}`?")).unwrap_or_default();
            let cause = format!("a route of your own needs a `dialect`: openai, anthropic, gemini or http{hint}");
            return Err(error("", &cause));
        };
        let (mut targets, has_default_primary) = (Vec::new(), self.targets.is_none());
        match (self.targets, default) {
            (None, Some((.., url))) => targets.push(Target::new(url.parse().expect("the default URLs are valid"))),
            (tables, _) => {
                for (index, table) in tables.into_iter().flatten().enumerate() {
                    targets.push(table.resolve(&format!("{key}.targets[{index}]"), dialect, &targets, context)?);
                }
            }
        }
        if targets.is_empty() {
            return Err(error(".targets", "a route needs at least one target, such as { url = \"https://…\" }"));
        }
        match self.keep_for {
            Some(_) if dialect != Dialect::Http => {
                return Err(error(".keep_for", "only the http dialect records its writes in the ledger"));
            }
            Some(Span(Duration::ZERO)) => return Err(error(".keep_for", "it must be longer than 0s")),
            _ => {}
        }

        let usual = Route::new(name, dialect, targets);
        let preset = match dialect {
            Dialect::Http => usual.policy,
            _ => usual.policy.with(context.model_defaults).map_err(ConfigError::unplaced)?,
        };
        let route = Route {
            hold: self.hold,
            on_overflow: self.on_overflow,
            on_broken_history: self.on_broken_history,
            on_cut: self.on_cut,
            has_default_primary,
            policy: context.layered(preset, &key, &self.policy)?,
            safe: path_patterns(&self.safe).map_err(|cause| error(".safe", &cause.to_string()))?,
            deduplicates: self.deduplicates,
            keep_for: self.keep_for.map(|span| span.0),
            ..usual
        };
        route.contradiction().map_or(Ok(route), |(field, cause)| Err(error(&field, cause)))
    }
}
