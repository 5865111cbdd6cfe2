//! The `[mcp]` table: which of a server's tools are safe, and how hard to try each.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use globset::{Glob, GlobMatcher};
use serde::Deserialize;
use undaunted::policy::{Limit, Span};
use undaunted::{Policy, Settings};

use super::context::Context;
use super::source::ConfigError;

const DEADLINE: Duration = Duration::from_mins(30);

#[derive(Debug, Clone, Default)]
pub(crate) struct Mcp {
    /// Whether the file has the table.
    pub(crate) is_set: bool,
    /// Tools that are safe to repeat, whatever their annotations say.
    pub(crate) safe: Vec<Pattern>,
    pub(crate) trust_annotations: bool,
    /// How long a call may take over all its attempts, since its last sign of life.
    pub(crate) answer_within: Option<Limit>,
    /// How long a write may go on once its caller has stopped waiting.
    pub(crate) write_grace: Option<Span>,
    pub(crate) unknown_hold: Option<Span>,
    /// How long a result that did not reach its caller is kept for a repeat.
    pub(crate) keep_for: Option<Span>,
    /// Stored with every write.
    pub(crate) labels: BTreeMap<String, String>,
    /// For every request but the calls of those in `tools`.
    pub(crate) policy: Policy,
    pub(crate) tools: BTreeMap<String, Tool>,
}

#[derive(Debug, Clone)]
pub(crate) struct Tool {
    /// Outranks both the patterns and the annotations.
    pub(crate) safe: Option<bool>,
    pub(crate) policy: Policy,
    /// Other tools of the same server, which take the same arguments.
    pub(crate) fallbacks: Vec<String>,
}

impl Mcp {
    /// The policy under every layer.
    pub(crate) fn preset() -> Policy {
        Policy::tool().with(&Settings::new().deadline(DEADLINE)).expect("the deadline is not zero")
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct McpTable {
    safe: Vec<Pattern>,
    trust_annotations: Option<bool>,
    answer_within: Option<Limit>,
    write_grace: Option<Span>,
    unknown_hold: Option<Span>,
    keep_for: Option<Span>,
    labels: BTreeMap<String, String>,
    policy: Settings,
    tools: BTreeMap<String, ToolTable>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ToolTable {
    safe: Option<bool>,
    policy: Settings,
    fallbacks: Vec<String>,
}

pub(super) fn resolve(table: Option<McpTable>, context: &Context<'_>) -> Result<Mcp, ConfigError> {
    let is_set = table.is_some();
    let McpTable { safe, trust_annotations, answer_within, write_grace, unknown_hold, keep_for, labels, policy, tools } =
        table.unwrap_or_default();
    if answer_within == Some(Duration::ZERO.into()) {
        return Err(context.source.error("mcp.answer_within", "it must be more than zero, or \"none\""));
    }
    let policy = context.layered(Mcp::preset(), "mcp", &policy)?;
    let resolve = |(name, tool): (String, ToolTable)| tool.resolve(&name, &policy, context).map(|tool| (name, tool));
    let tools = tools.into_iter().map(resolve).collect::<Result<_, _>>()?;
    let trust_annotations = trust_annotations.unwrap_or(true);
    Ok(Mcp {
        is_set,
        safe,
        trust_annotations,
        answer_within,
        write_grace,
        unknown_hold,
        keep_for,
        labels,
        policy,
        tools,
    })
}

impl ToolTable {
    /// What is set for one tool outranks even the flags, which `general` has.
    fn resolve(self, name: &str, general: &Policy, context: &Context<'_>) -> Result<Tool, ConfigError> {
        let Self { safe, policy, fallbacks } = self;
        for (index, fallback) in fallbacks.iter().enumerate() {
            if fallback == name || fallbacks[..index].contains(fallback) {
                let cause = format!("`{fallback}` would be tried twice");
                return Err(context.source.error(&format!("mcp.tools.{name}.fallbacks"), cause));
            }
        }
        Ok(Tool { safe, policy: context.layer(general, &format!("mcp.tools.{name}.policy"), &policy)?, fallbacks })
    }
}

/// A glob over tool names.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern(GlobMatcher);

impl Pattern {
    pub(crate) fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.glob().fmt(f)
    }
}

impl FromStr for Pattern {
    type Err = globset::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(Glob::new(text)?.compile_matcher()))
    }
}

impl TryFrom<String> for Pattern {
    type Error = globset::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}
