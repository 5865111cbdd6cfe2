//! What each port of a live `undaunted run` stands for.
//!
//! The ports are new at each launch, so whatever must recognise an agent's earlier launch, as the scope of its MCP
//! writes must, has to see through them. Agents pass an address on under any name, and MCP clients drop every variable
//! that they were not told to keep. So the record of a port is a file, found from the port alone, and locked for as
//! long as it is true.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

const HOST: &str = "127.0.0.1:";

/// One `undaunted run` may lead to another.
const MAX_NESTING: usize = 8;

#[derive(Serialize, Deserialize)]
pub(crate) struct Port {
    /// The URL that it leads to.
    pub(crate) target: String,
    /// The variables that name it, each with the value that it had before.
    pub(crate) replaced: BTreeMap<String, Option<String>>,
}

/// Keeps a port's record until it is dropped.
pub(crate) struct Registration {
    path: PathBuf,
    _locked: File,
}

impl Port {
    pub(crate) fn register(&self, port: u16) -> io::Result<Registration> {
        let path = path(port);
        // We hold the port, so a file that is there was left by a run that was killed.
        let _ = fs::remove_file(&path);
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut file = options.read(true).write(true).create_new(true).open(&path)?;
        file.write_all(&serde_json::to_vec(self)?)?;
        file.lock_shared()?;
        Ok(Registration { path, _locked: file })
    }

    fn look_up(port: u16) -> Option<Self> {
        let path = path(port);
        let metadata = fs::symlink_metadata(&path).ok().filter(fs::Metadata::is_file)?;
        let file = File::open(path).ok().filter(|_| is_ours(&metadata))?;
        let is_live = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        serde_json::from_reader(io::BufReader::new(file)).ok().filter(|_| is_live)
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// The value that a variable would have without `undaunted run`, which may be none.
pub(crate) fn lasting_value(name: &OsStr, mut value: OsString) -> Option<OsString> {
    for _ in 0..MAX_NESTING {
        let port = value.to_str().and_then(|url| url.strip_prefix("http://")?.strip_prefix(HOST)?.parse().ok());
        match port.and_then(Port::look_up).and_then(|mut port| port.replaced.remove(name.to_str()?)) {
            Some(earlier) => value = earlier?.into(),
            None => break,
        }
    }
    Some(lasting_text(&value))
}

/// `text`, with each address of an `undaunted run` replaced by the URL that it leads to.
pub(crate) fn lasting_text(text: &OsStr) -> OsString {
    text.to_str().map_or_else(|| text.to_owned(), |text| resolve(text, MAX_NESTING).into())
}

fn resolve(text: &str, depth: usize) -> String {
    let mut parts = text.split(HOST);
    let mut resolved = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (digits, rest) = part.split_at(part.find(|c: char| !c.is_ascii_digit()).unwrap_or(part.len()));
        match digits.parse().ok().filter(|_| depth > 0).and_then(Port::look_up) {
            Some(port) => {
                resolved.truncate(resolved.trim_end_matches("http://").len());
                resolved += &resolve(port.target.trim_end_matches('/'), depth - 1);
                resolved += rest;
            }
            None => resolved.extend([HOST, part]),
        }
    }
    resolved
}

/// Not in `TMPDIR`, which is among the variables that get dropped.
#[cfg(unix)]
fn path(port: u16) -> PathBuf {
    format!("/tmp/undaunted-run-{}-{port}", nix::unistd::geteuid()).into()
}

#[cfg(unix)]
fn is_ours(file: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::uid(file) == nix::unistd::geteuid().as_raw()
}

#[cfg(not(unix))]
fn path(port: u16) -> PathBuf {
    std::env::temp_dir().join(format!("undaunted-run-{port}"))
}

/// Each user has a temporary folder of their own.
#[cfg(not(unix))]
fn is_ours(_: &fs::Metadata) -> bool {
    true
}
