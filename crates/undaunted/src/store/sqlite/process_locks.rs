//! Which processes are still alive, as the operating system knows it.
//!
//! Each process that writes holds a lock on a file of its own, which ends with it however it dies.
//! So a write cut short by a crash is unknown at once, without a wait for its lease to run out.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use super::private::create_private_directory;
use crate::sync::lock;

/// A file younger than this may be one that its process is just about to lock.
const GRACE: Duration = Duration::from_secs(60);

pub(super) struct ProcessLocks {
    directory: PathBuf,
    own: Mutex<Option<(PathBuf, File)>>,
}

impl ProcessLocks {
    pub(super) fn beside(database: &Path) -> Self {
        let mut directory = database.as_os_str().to_owned();
        directory.push("-live");
        Self { directory: directory.into(), own: Mutex::default() }
    }

    pub(super) fn register(&self, process: &str) -> io::Result<()> {
        let mut own = lock(&self.own);
        if own.is_none() {
            create_private_directory(&self.directory)?;
            self.remove_ended()?;
            let path = self.directory.join(process);
            let file = File::create(&path)?;
            file.lock()?;
            *own = Some((path, file));
        }
        Ok(())
    }

    pub(super) fn has_ended(&self, process: &str) -> bool {
        match File::open(self.directory.join(process)) {
            Ok(file) => file.try_lock_shared().is_ok(),
            Err(error) => error.kind() == ErrorKind::NotFound,
        }
    }

    fn remove_ended(&self) -> io::Result<()> {
        for entry in fs::read_dir(&self.directory)?.flatten() {
            let modified = entry.metadata().and_then(|metadata| metadata.modified());
            let is_old = modified.is_ok_and(|modified| modified.elapsed().is_ok_and(|age| age > GRACE));
            if is_old && self.has_ended(&entry.file_name().to_string_lossy()) {
                // Another process may be tidying too.
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(())
    }
}

impl Drop for ProcessLocks {
    fn drop(&mut self) {
        if let Some((path, _)) = lock(&self.own).take() {
            // If it stays, the next process to register removes it.
            let _ = fs::remove_file(path);
        }
    }
}
