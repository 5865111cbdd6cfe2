//! How each provider's clients choose their base URL, and so which variables it is safe to set.
//!
//! A key must reach no host that it would not have reached without us. Clients disagree on which of a provider's
//! variables comes first, so setting one that the user left unset can hide one that they did set, and send the key
//! that they meant for another host to the provider. Hence:
//!
//! - If the user has set any of a provider's variables, only those are replaced, each keeping its own upstream.
//! - If the base URL may come from somewhere that a variable would override, none is set.
//! - Otherwise all are set.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::Value;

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

/// The value of a variable; an empty one counts as unset.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}

impl Provider {
    /// Where else the agent may get this provider's base URL from, if anywhere.
    pub(super) fn other_source(&self, env_files: &[PathBuf]) -> Option<String> {
        let assigned = env_files.iter().find_map(|file| {
            let text = std::fs::read(file).ok()?;
            let name = self.variables.iter().find(|name| assigns(&String::from_utf8_lossy(&text), name))?;
            Some(format!("{} sets {name}", file.display()))
        });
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

/// The `.env` files that `command` may load: those that it names, and those in or above the working directory or
/// any path that it names. Loaders leave a variable alone once it is set, so ours would hide theirs.
pub(super) fn env_files(command: &[OsString]) -> Vec<PathBuf> {
    let words = command.iter().skip(1).filter_map(|word| word.to_str()?.rsplit('=').next());
    let starts: Vec<_> = words.chain(["."]).filter_map(|word| Path::new(word).canonicalize().ok()).collect();
    let nearby = starts.iter().flat_map(|start| start.ancestors()).flat_map(files_in);
    let mut files: Vec<_> = nearby.filter(|file| is_env_file(file)).collect();
    files.extend(
        starts.into_iter().filter(|start| start.is_file() && start.extension().is_some_and(|end| end == "env")),
    );
    files
}

fn is_env_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_loaded = |stage: &str| !matches!(stage, "example" | "sample" | "template" | "dist");
    (name == ".env" || name.strip_prefix(".env.").is_some_and(is_loaded)) && path.is_file()
}

fn assigns(text: &str, name: &str) -> bool {
    text.trim_start_matches('\u{feff}').lines().filter_map(|line| line.split_once('=')).any(|(left, value)| {
        left.trim().trim_start_matches("export").trim_start() == name && !matches!(value.trim(), "" | "\"\"" | "''")
    })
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

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}
