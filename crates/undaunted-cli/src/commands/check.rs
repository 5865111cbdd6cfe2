//! `undaunted check`: validates the configuration, and prints what it amounts to.

mod schedule;

use std::io::{self, Write};

use comfy_table::{Table, presets};
use serde::Serialize;
use serde_json::Value;
use undaunted::{Policy, Settings};

use crate::config::{Config, ConfigArgs, Dialect, Route, Target};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    config: ConfigArgs,
}

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        super::exit_code(print(&self.config.load()?, &mut io::stdout().lock()).map(|()| 0))
    }
}

/// A policy, and the names of the routes that have it.
struct Shared<'a> {
    policy: &'a Policy,
    routes: Vec<&'a str>,
}

fn print(config: &Config, out: &mut impl Write) -> io::Result<()> {
    match &config.path {
        Some(path) => writeln!(out, "{} is valid.", path.display())?,
        None => writeln!(out, "There is no undaunted.toml here, so these are the defaults.")?,
    }

    writeln!(out, "\nRoutes")?;
    let mut policies: Vec<Shared<'_>> = Vec::new();
    for route in &config.routes {
        print_route(route, out)?;
        match policies.iter_mut().find(|shared| *shared.policy == route.policy) {
            Some(shared) => shared.routes.push(&route.name),
            None => policies.push(Shared { policy: &route.policy, routes: vec![&route.name] }),
        }
    }

    writeln!(out, "\nPolicy (* marks what you set)\n{}", policy_table(&policies))?;
    writeln!(out, "\nDelays between attempts, before jitter and the target's hints")?;
    for Shared { policy, routes } in &policies {
        writeln!(out, "  {}: {}", routes.join(", "), schedule::describe(policy))?;
    }
    for Shared { policy, routes } in &policies {
        for warning in schedule::warnings(policy) {
            writeln!(out, "\nwarning: {}: {warning}", routes.join(", "))?;
        }
    }
    Ok(())
}

fn print_route(route: &Route, out: &mut impl Write) -> io::Result<()> {
    write!(out, "  /{}  dialect {}", route.name, word(route.dialect))?;
    if route.dialect != Dialect::Http {
        write!(out, ", hold {}, on_overflow {}", word(route.hold), word(route.on_overflow))?;
    }
    if !route.safe.is_empty() {
        write!(out, ", safe paths: {}", route.safe.len())?;
    }
    writeln!(out, "{}", if route.deduplicates { ", deduplicates" } else { "" })?;
    for (target, number) in route.targets.iter().zip(1..) {
        writeln!(out, "    {number}. {}  {}", target.url, details(target, &route.targets[0]))?;
    }
    Ok(())
}

fn details(target: &Target, primary: &Target) -> String {
    let key = match &target.api_key {
        Some(key) => format!("key from {key:?}"),
        None if target.url.origin() == primary.url.origin() => "the caller's key".to_owned(),
        None => "no key".to_owned(),
    };
    let model = target.model.as_ref().map(|model| format!("model {model}"));
    let prices = target.prices.map(|prices| format!("{} in and {} out a million tokens", prices.input, prices.output));
    [model, Some(key), prices].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// A row for each setting, and a column for each policy.
fn policy_table(policies: &[Shared<'_>]) -> String {
    let columns: Vec<_> = policies
        .iter()
        .map(|shared| (entries(&shared.policy.effective()), entries(shared.policy.settings())))
        .collect();
    let mut names = Vec::new();
    for name in columns.iter().flat_map(|(effective, _)| effective.keys()) {
        if !names.contains(name) {
            names.push(name.clone());
        }
    }

    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.add_row([String::new()].into_iter().chain(policies.iter().map(|shared| shared.routes.join(", "))));
    for name in names {
        let cells = columns.iter().map(|(effective, set)| {
            let value = effective.get(&name).map_or("-".to_owned(), word);
            if set.contains_key(&name) { value + " *" } else { value }
        });
        table.add_row([format!(" {name}")].into_iter().chain(cells));
    }
    table.trim_fmt()
}

/// Each setting that is present, with those for one kind under names such as `on.timeout.action`.
fn entries(settings: &Settings) -> serde_json::Map<String, Value> {
    fn add(entries: &mut serde_json::Map<String, Value>, name: String, value: Value) {
        match value {
            Value::Object(inner) => {
                inner.into_iter().for_each(|(key, value)| add(entries, format!("{name}.{key}"), value))
            }
            value => drop(entries.insert(name.trim_start_matches('.').to_owned(), value)),
        }
    }
    let mut entries = serde_json::Map::new();
    add(&mut entries, String::new(), serde_json::json!(settings));
    entries
}

/// A value as the file spells it, without quotes.
fn word(value: impl Serialize) -> String {
    serde_json::json!(value).to_string().replace('"', "")
}
