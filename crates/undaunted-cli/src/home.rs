//! `~` in a path that no shell has seen, as in an MCP client's configuration or in `undaunted.toml`.

use std::path::{Path, PathBuf};

/// `path` with a leading `~` replaced by the user's home directory, unless it already names something as it stands.
pub(crate) fn expanded(path: &Path) -> PathBuf {
    let rest = path.strip_prefix("~").ok().filter(|_| !path.exists());
    rest.zip(std::env::home_dir()).map_or_else(|| path.to_owned(), |(rest, home)| home.join(rest))
}
