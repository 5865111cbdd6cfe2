//! `--store`, which every command that touches the ledger takes.

use std::ffi::OsString;
use std::path::PathBuf;

use miette::{IntoDiagnostic, ensure};
use undaunted::store::Store;
use undaunted::text::printable;

use crate::home;

#[derive(Clone, clap::Args)]
pub(super) struct StoreArg {
    /// Where writes are recorded: a SQLite file, or redis://… [default: undaunted/ledger.db in the
    /// user's state directory]
    #[arg(long, value_name = "URL", value_hint = clap::ValueHint::FilePath)]
    store: Option<OsString>,
}

impl StoreArg {
    pub(super) fn is_given(&self) -> bool {
        self.store.is_some()
    }

    fn location(&self) -> Option<PathBuf> {
        self.store.as_ref().map(|text| home::expanded(text.as_ref()))
    }

    /// For a command that records writes: a file that is named is created if need be.
    pub(super) fn open(&self) -> miette::Result<Store> {
        self.location().map_or_else(|| Ok(Store::default()), Store::open).into_diagnostic()
    }

    /// For a command that inspects: a mistyped path must not pass for a ledger with nothing in it.
    pub(super) fn open_existing(&self) -> miette::Result<Store> {
        if let Some(path) = &self.location() {
            // First, since a malformed URL may hold a password, and the path is shown.
            Store::lazy(path).into_diagnostic()?;
            let is_missing = !path.to_string_lossy().contains("://") && matches!(path.try_exists(), Ok(false));
            ensure!(!is_missing, "there is no ledger at {}", path.display());
        }
        self.open()
    }
}

/// Reads the value of `--label`.
pub(super) fn label(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

/// JSON in which a record's text cannot drive a terminal or reorder a line.
pub(super) fn json_for_terminal(value: &impl serde::Serialize) -> miette::Result<String> {
    let escaped = |c: char| {
        let text = c.to_string();
        if c == '\n' || printable(&text) == text { text } else { format!("\\u{:04x}", u32::from(c)) }
    };
    Ok(serde_json::to_string_pretty(value).into_diagnostic()?.chars().map(escaped).collect())
}

/// The URL may hold a password.
impl std::fmt::Debug for StoreArg {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("StoreArg").finish_non_exhaustive()
    }
}
