//! How each provider's clients choose their base URL, and so which variables it is safe to set.
//!
//! A key must reach no host that it would not have reached without us. Clients disagree on which of a provider's
//! variables comes first, so setting one that the user left unset can hide one that they did set, and send the key
//! that they meant for another host to the provider. Hence:
//!
//! - If the user has set any of a provider's variables, only those are replaced, each keeping its own upstream.
//! - If the base URL may come from somewhere that a variable would override, none is set.
//! - Otherwise all are set.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::env_files::{EnvFiles, files_in};
use crate::config::variable;

pub(super) struct Provider {
    pub(super) route: &'static str,
    /// The official SDK's variable, then the one that LangChain prefers.
    pub(super) variables: &'static [&'static str],
}

pub(super) const PROVIDERS: [Provider; 3] = [
    Provider { route: "openai", variables: &["OPENAI_BASE_URL", "OPENAI_API_BASE"] },
    Provider { route: "anthropic", variables: &["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"] },
    Provider { route: "gemini", variables: &["GOOGLE_GEMINI_BASE_URL"] },
];

impl Provider {
    /// The variables to set when the user has set none.
    pub(super) fn usual_variables(&self, env_files: &EnvFiles) -> impl Iterator<Item = &'static str> {
        // LangChain's Azure embeddings read this one too, and refuse to start when it is set.
        let uses_azure = ["AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"]
            .iter()
            .any(|name| variable(name).is_some() || env_files.setting(name).is_some());
        self.variables.iter().copied().filter(move |name| !(uses_azure && *name == "OPENAI_API_BASE"))
    }

    /// Where else the agent may get this provider's base URL from, if anywhere.
    pub(super) fn other_source(&self, env_files: &EnvFiles) -> Option<String> {
        let assigned = self.variables.iter().find_map(|name| Some(format!("{} sets {name}", env_files.setting(name)?)));
        let gateway = || {
            variable("LANGSMITH_GATEWAY")
                .filter(|value| !matches!(&*value.to_lowercase(), "false" | "0" | "no"))
                .map(|_| "LANGSMITH_GATEWAY is on".to_owned())
        };
        let profile = || {
            let file = anthropic_profile_with_url().filter(|_| self.route == "anthropic")?;
            Some(format!("the profile {} has its own base_url", file.display()))
        };
        assigned.or_else(gateway).or_else(profile)
    }
}

/// Code can choose any profile by name, so all of them count.
fn anthropic_profile_with_url() -> Option<PathBuf> {
    let usual = || match variable("APPDATA").filter(|_| cfg!(windows)) {
        Some(data) => Some(Path::new(&data).join("Anthropic")),
        None => Some(std::env::home_dir()?.join(".config/anthropic")),
    };
    let folder = variable("ANTHROPIC_CONFIG_DIR").map(PathBuf::from).or_else(usual)?;
    files_in(&folder.join("configs")).find(|file| {
        let profile = std::fs::read(file).ok().and_then(|text| serde_json::from_slice::<Value>(&text).ok());
        let url = profile.as_ref().and_then(|profile| profile["base_url"].as_str());
        url.is_some_and(|url| url.trim_end_matches('/') != "https://api.anthropic.com")
    })
}
