//! Programs that behave differently behind a base URL, and what keeps them working.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use url::Url;

use crate::config::variable;

/// Programs that only start the one named after them.
const LAUNCHERS: [&str; 6] = ["env", "npx", "bunx", "pnpm", "dlx", "exec"];

/// Why the command would fail if the base URL of `route` were set, if it would.
pub(super) fn objection(route: &str, command: &[OsString]) -> Option<String> {
    // Gemini CLI takes the variable to mean a way of signing in that it then rejects, unless its settings name one.
    let is_gemini_cli = matches!(program(command), Some("gemini" | "gemini-cli"));
    (route == "gemini" && is_gemini_cli && !has_gemini_auth_setting()).then(|| {
        "gemini calls are not protected, since Gemini CLI would refuse to start; to protect them, set \
         security.auth.selectedType to \"gemini-api-key\" in ~/.gemini/settings.json"
            .to_owned()
    })
}

/// Why the command's calls will miss the proxy although the variables are set, if they will.
pub(super) fn bypass(command: &[OsString]) -> Option<String> {
    // Its URL is not set for it, because a ChatGPT login's token is meant for another host than the route's.
    let names_a_url = command.iter().any(|word| word.to_string_lossy().contains("base_url"));
    (program(command) == Some("codex") && !names_a_url).then(|| {
        "Codex ignores OPENAI_BASE_URL; to protect calls made with an API key, run it as \
         sh -c 'codex -c openai_base_url=$OPENAI_BASE_URL'"
            .to_owned()
    })
}

/// The variable that turns back on what a client turns off behind a base URL, given where that URL really leads.
pub(super) fn compensation(upstream: &Url) -> Option<(&'static str, &'static str)> {
    // Claude Code, and any agent built on it, stops searching for tools in case a gateway cannot pass that on.
    const TOOL_SEARCH: &str = "ENABLE_TOOL_SEARCH";
    (upstream.host_str() == Some("api.anthropic.com") && variable(TOOL_SEARCH).is_none())
        .then_some((TOOL_SEARCH, "true"))
}

/// The bare name of the program or package that the command starts.
fn program(command: &[OsString]) -> Option<&str> {
    let words = command.iter().filter_map(|word| word.to_str()).filter(|it| !it.starts_with('-') && !it.contains('='));
    let mut names = words.filter_map(|word| Path::new(word).file_name()?.to_str()?.split('@').next());
    names.find(|name| !LAUNCHERS.contains(name)).map(|name| name.trim_end_matches(".cmd").trim_end_matches(".exe"))
}

fn has_gemini_auth_setting() -> bool {
    let home = variable("GEMINI_CLI_HOME").map(PathBuf::from).or_else(std::env::home_dir);
    // The file may have comments, so it is searched and not parsed.
    let names_one = |folder: PathBuf| {
        std::fs::read_to_string(folder.join(".gemini/settings.json")).is_ok_and(|it| it.contains("\"selectedType\""))
    };
    home.into_iter().chain([PathBuf::from(".")]).any(names_one)
}
