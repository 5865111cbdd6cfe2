//! The `[mcp]` table of the configuration file.

use std::collections::BTreeMap;
use std::str::FromStr;

use globset::{Glob, GlobMatcher};
use serde::Deserialize;
use undaunted::Policy;
use undaunted::policy::{Limit, Span};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    /// Tools that are safe to repeat, whatever their annotations say.
    pub(crate) safe: Vec<Pattern>,
    pub(crate) trust_annotations: Option<bool>,
    /// How long a call may take over all its attempts, since its last sign of life.
    pub(super) answer_within: Option<Limit>,
    /// How long a write may go on once its caller has stopped waiting.
    pub(super) write_grace: Option<Span>,
    pub(super) unknown_hold: Option<Span>,
    pub(super) policy: undaunted::Settings,
    pub(super) tools: BTreeMap<String, ToolSettings>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ToolSettings {
    /// Outranks both the patterns and the annotations.
    pub(super) safe: Option<bool>,
    pub(super) policy: undaunted::Settings,
    /// Other tools of the same server, which take the same arguments.
    pub(super) fallbacks: Vec<String>,
}

impl Settings {
    /// The key, within the table, of the first setting that is wrong, and what is wrong with it.
    pub(crate) fn validate(&self) -> Result<(), (String, String)> {
        let check = |table: &str, settings| match Policy::tool().with(settings) {
            Ok(_) => Ok(()),
            Err(error) => Err((format!("{table}.{}", error.setting()), error.to_string())),
        };
        check("policy", &self.policy)?;
        if self.answer_within.and_then(|limit| limit.0).is_some_and(|span| span.is_zero()) {
            return Err(("answer_within".into(), "it must be more than zero, or \"none\"".into()));
        }
        for (name, tool) in &self.tools {
            check(&format!("tools.{name}.policy"), &tool.policy)?;
            let mut seen = vec![name];
            for fallback in &tool.fallbacks {
                if seen.contains(&fallback) {
                    return Err((format!("tools.{name}.fallbacks"), format!("`{fallback}` would be tried twice")));
                }
                seen.push(fallback);
            }
        }
        Ok(())
    }
}

/// A glob over tool names.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern(GlobMatcher);

impl Pattern {
    pub(super) fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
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
