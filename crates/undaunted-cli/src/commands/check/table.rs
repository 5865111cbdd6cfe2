//! The policies in force, side by side.

use comfy_table::{Table, presets};
use serde::Serialize;
use serde_json::Value;
use undaunted::{Policy, Settings};

use crate::config::{Config, Mcp};

/// A policy, and the names of the routes and tools that have it.
pub(super) struct Column<'a> {
    pub(super) policy: &'a Policy,
    /// What it had before any of the user's layers.
    preset: Settings,
    pub(super) users: Vec<String>,
}

pub(super) fn columns(config: &Config) -> Vec<Column<'_>> {
    let mut users: Vec<_> =
        config.routes.iter().map(|route| (route.name.clone(), &route.policy, Settings::new())).collect();
    if config.mcp.is_set {
        let preset = || Mcp::preset().settings().clone();
        users.push(("mcp".to_owned(), &config.mcp.policy, preset()));
        users.extend(config.mcp.tools.iter().map(|(name, tool)| (format!("mcp.{name}"), &tool.policy, preset())));
    }
    let mut policies: Vec<Column<'_>> = Vec::new();
    for (name, policy, preset) in users {
        match policies.iter_mut().find(|shared| shared.policy == policy) {
            Some(shared) => shared.users.push(name),
            None => policies.push(Column { policy, preset, users: vec![name] }),
        }
    }
    policies
}

/// A row for each setting, and a column for each policy.
pub(super) fn draw(policies: &[Column<'_>]) -> String {
    let column = |shared: &Column<'_>| {
        let (mut set, preset) = (entries(shared.policy.settings()), entries(&shared.preset));
        set.retain(|name, value| preset.get(name) != Some(value));
        (entries(&shared.policy.effective()), set)
    };
    let columns: Vec<_> = policies.iter().map(column).collect();
    let mut names = Vec::new();
    for name in columns.iter().flat_map(|(effective, _)| effective.keys()) {
        if !names.contains(name) {
            names.push(name.clone());
        }
    }

    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    table.add_row([String::new()].into_iter().chain(policies.iter().map(|shared| shared.users.join(", "))));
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
pub(super) fn word(value: impl Serialize) -> String {
    serde_json::json!(value).to_string().replace('"', "")
}
