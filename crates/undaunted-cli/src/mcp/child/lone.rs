//! Where there are no process groups, only the server itself can be stopped.

use std::io;
use std::process::ExitStatus;

use tokio::process::{Child, Command};

pub(super) struct Tree {
    pub(super) root: Child,
}

impl Tree {
    pub(super) fn spawn(mut command: Command) -> io::Result<Self> {
        Ok(Self { root: command.kill_on_drop(true).spawn()? })
    }

    pub(super) async fn exited(&mut self) -> Option<ExitStatus> {
        self.root.wait().await.ok()
    }

    pub(super) async fn stop(mut self) {
        let _ = self.root.kill().await;
    }
}
