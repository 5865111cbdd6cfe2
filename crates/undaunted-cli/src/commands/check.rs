//! `undaunted check`: validates the configuration, and prints what it amounts to.

mod probe;
mod schedule;
mod table;

use std::io::{self, Write};

use undaunted::dialect::Rules;
use undaunted::policy::Span;
use undaunted::text::printable;

use crate::config::{BrokenHistory, Config, ConfigArgs, Cut, Dialect, FallbackArgs, Mcp, Route, Target};
use table::{Column, columns, word};

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Send each configured model target one tiny request, and fail if any cannot answer it
    #[arg(long)]
    probe: bool,

    #[command(flatten)]
    fallbacks: FallbackArgs,

    #[command(flatten)]
    config: ConfigArgs,
}

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        let mut config = self.config.load()?;
        self.fallbacks.add_to(&mut config.routes)?;
        let printed = print(&config, &mut io::stdout().lock());
        if !self.probe || printed.is_err() {
            return super::exit_code(printed.map(|()| 0));
        }
        let findings = super::process::local_runtime()?.block_on(probe::run(config))?;
        super::exit_code(findings.print(&mut io::stdout().lock()))
    }
}

fn print(config: &Config, out: &mut impl Write) -> io::Result<()> {
    match &config.path {
        Some(path) => writeln!(out, "{} is valid.", path.display())?,
        None => writeln!(out, "There is no undaunted.toml here, so these are the defaults.")?,
    }

    writeln!(out, "\nRoutes")?;
    config.routes.iter().try_for_each(|route| print_route(route, out))?;
    if config.mcp.is_set {
        print_mcp(&config.mcp, out)?;
    }

    if !config.rules.is_empty() {
        print_rules(&config.rules, out)?;
    }

    let policies = columns(config);
    writeln!(out, "\nPolicy (* marks what you set)\n{}", table::draw(&policies))?;
    writeln!(out, "\nDelays between attempts, before jitter and the target's hints")?;
    for Column { policy, users, .. } in &policies {
        writeln!(out, "  {}: {}", users.join(", "), schedule::describe(policy))?;
    }
    for Column { policy, users, .. } in &policies {
        for warning in schedule::warnings(policy) {
            writeln!(out, "\nwarning: {}: {warning}", users.join(", "))?;
        }
    }
    Ok(())
}

fn print_route(route: &Route, out: &mut impl Write) -> io::Result<()> {
    write!(out, "  /{}  dialect {}", route.name, word(route.dialect))?;
    if route.dialect != Dialect::Http {
        write!(out, ", hold {}, on_overflow {}", word(route.hold), word(route.on_overflow))?;
    }
    if route.on_broken_history == Some(BrokenHistory::Repair) {
        write!(out, ", on_broken_history repair")?;
    }
    if route.on_cut == Cut::Continue {
        write!(out, ", on_cut continue")?;
    }
    if !route.safe.is_empty() {
        write!(out, ", safe paths: {}", route.safe.len())?;
    }
    if let Some(keep_for) = route.keep_for {
        write!(out, ", keep_for {}", Span(keep_for))?;
    }
    writeln!(out, "{}", if route.deduplicates { ", deduplicates" } else { "" })?;
    for (target, number) in route.targets.iter().zip(1..) {
        writeln!(out, "    {number}. {}  {}", target.url, details(target, &route.targets[0]))?;
    }
    Ok(())
}

fn print_mcp(mcp: &Mcp, out: &mut impl Write) -> io::Result<()> {
    let annotated = mcp.trust_annotations.then(|| "those annotated as read-only or idempotent".to_owned());
    let safe: Vec<_> = mcp.safe.iter().map(ToString::to_string).chain(annotated).collect();
    writeln!(out, "\nMCP tools\n  safe: {}", if safe.is_empty() { "none".to_owned() } else { safe.join(", ") })?;
    for (name, tool) in &mcp.tools {
        let effect = tool.safe.map(|safe| if safe { "safe" } else { "a write" }.to_owned());
        let fallbacks = (!tool.fallbacks.is_empty()).then(|| format!("falls back to {}", tool.fallbacks.join(", ")));
        let notes: Vec<_> = effect.into_iter().chain(fallbacks).collect();
        if !notes.is_empty() {
            writeln!(out, "  {name}: {}", notes.join("; "))?;
        }
    }
    Ok(())
}

fn print_rules(rules: &Rules, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "\nRules (the first that matches decides)")?;
    for (rule, number) in serde_json::json!(rules).as_array().into_iter().flatten().zip(1..) {
        let tests = ["status", "code", "phrase"].map(|key| Some(format!("{key} {}", rule.get(key)?)));
        let tests = tests.into_iter().flatten().collect::<Vec<_>>().join(" and ");
        let action = rule.get("action").map(|action| format!(", {}", word(action))).unwrap_or_default();
        writeln!(out, "  {number}. {}: {}{action}", printable(&tests), word(&rule["kind"]))?;
    }
    Ok(())
}

fn details(target: &Target, primary: &Target) -> String {
    let key = match &target.api_key {
        Some(key) => format!("key from {key:?}"),
        None if let Some(credential) = &target.credential => credential.to_string(),
        None if target.url.origin() == primary.url.origin() => "the caller's key".to_owned(),
        None => "no key".to_owned(),
    };
    let model = target.model.as_ref().map(|model| format!("model {model}"));
    let prices = target.prices.map(|prices| format!("{} in and {} out a million tokens", prices.input, prices.output));
    let dialect = target.dialect.map(|dialect| format!("dialect {}", word(dialect)));
    let api = target.api.map(|api| format!("api {}", word(api)));
    let cloud = target.cloud.map(|cloud| format!("cloud {}", word(cloud)));
    [dialect, api, cloud, model, Some(key), prices].into_iter().flatten().collect::<Vec<_>>().join(", ")
}
