//! Where a store is, and how to name it to a person.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

use super::backend::{Backend, Fault};
use super::error::StoreError;
use super::memory::Memory;

#[derive(Clone, PartialEq)]
pub(super) enum Location {
    Memory,
    File(PathBuf),
    /// The user's own file, if they have a home directory.
    Default(Option<PathBuf>),
    #[cfg(feature = "redis")]
    Redis(Box<super::redis::Server>),
}

impl Location {
    pub(super) fn parse(text: &OsStr) -> Result<Self, StoreError> {
        let url = text.to_string_lossy();
        if url == ":memory:" {
            return Ok(Self::Memory);
        }
        if let Some((scheme, _)) = url.split_once("://") {
            let location = match scheme {
                #[cfg(feature = "redis")]
                "redis" | "rediss" => {
                    super::redis::Server::parse(&url).map(Box::new).map(Self::Redis).map_err(|error| error.to_string())
                }
                #[cfg(not(feature = "redis"))]
                "redis" | "rediss" => Err("this build lacks the cargo feature `redis`".to_owned()),
                _ => Err("a store is a file path, or a redis:// or rediss:// URL".to_owned()),
            };
            // Only the scheme is repeated, since the rest may hold a password.
            return location.map_err(|cause| StoreError::Unusable { store: format!("{scheme}://…"), cause });
        }
        if is_address(&url) {
            let cause = "a server's URL begins with redis:// or rediss://; for a file of this name, put ./ before it";
            return Err(StoreError::Unusable { store: "the address given".to_owned(), cause: cause.to_owned() });
        }
        // Absolute, so that it means the same after a change of directory, and in a person's shell.
        std::path::absolute(text)
            .map(Self::File)
            .map_err(|error| StoreError::Unusable { store: format!("{text:?}"), cause: error.to_string() })
    }

    pub(super) fn user_default() -> Self {
        let configured = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let state = configured.or_else(|| Some(std::env::home_dir()?.join(".local").join("state")));
        Self::Default(state.map(|state| state.join("undaunted").join("ledger.db")))
    }

    pub(super) fn is_unused_default(&self) -> bool {
        matches!(self, Self::Default(Some(path)) if matches!(path.try_exists(), Ok(false)))
    }

    /// How many updates it can usefully have under way. A file takes one at a time.
    pub(super) fn concurrency(&self) -> usize {
        match self {
            #[cfg(feature = "redis")]
            Self::Redis(_) => super::redis::CONNECTIONS,
            _ => 1,
        }
    }

    pub(super) fn open(&self) -> Result<Box<dyn Backend>, Fault> {
        match self {
            Self::Memory => Ok(Box::new(Memory::default())),
            #[cfg(feature = "sqlite")]
            Self::File(path) | Self::Default(Some(path)) => Ok(Box::new(super::sqlite::Sqlite::open(path)?)),
            #[cfg(not(feature = "sqlite"))]
            Self::File(_) | Self::Default(Some(_)) => Err("this build lacks the cargo feature `sqlite`".into()),
            Self::Default(None) => Err("there is no home directory: set XDG_STATE_HOME, or name a store".into()),
            #[cfg(feature = "redis")]
            Self::Redis(server) => Ok(Box::new(super::redis::Redis::new((**server).clone()))),
        }
    }

    pub(super) fn unusable(&self, cause: &Fault) -> StoreError {
        let cause = match self {
            #[cfg(feature = "redis")]
            Self::Redis(server) => server.explain(cause),
            _ => cause.to_string(),
        };
        StoreError::Unusable { store: self.to_string(), cause }
    }

    /// The default store is named too: the person's shell may not have the agent's environment.
    pub(super) fn resolve_command(&self, id: &str) -> String {
        match self {
            Self::Memory | Self::Default(None) => format!("undaunted resolve {}", quote(id)),
            _ => format!("undaunted resolve {} --store {}", quote(id), quote(&self.to_string())),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Memory => f.write_str("memory"),
            Self::File(path) | Self::Default(Some(path)) => path.display().fmt(f),
            Self::Default(None) => f.write_str("the default place"),
            #[cfg(feature = "redis")]
            Self::Redis(server) => server.fmt(f),
        }
    }
}

/// Whether this may be `host:6379`, `user:password@host` or the like. Taken for a file, it would give each process of
/// a fleet its own ledger, and show the password as part of a path.
fn is_address(text: &str) -> bool {
    text.contains(':') && !text.starts_with('.') && !Path::new(text).has_root()
}

/// One word for a POSIX shell.
fn quote(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "/:._-".contains(c)) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
