//! The server's process and everything that it starts: a process group on Unix, and a job object on Windows.

use std::io;
use std::process::ExitStatus;

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::process::Command;

#[cfg(unix)]
use super::descendants::Descendants;

pub(super) struct Tree {
    /// Signals to it reach the whole tree, but so would a wait: only its inner child is ever waited for.
    pub(super) root: Box<dyn ChildWrapper>,
    #[cfg(unix)]
    descendants: Descendants,
}

#[cfg(unix)]
impl Tree {
    pub(super) fn spawn(command: Command) -> io::Result<Self> {
        let (root, descendants) = Descendants::spawn(CommandWrap::from(command).wrap(KillOnDrop))?;
        Ok(Self { root, descendants })
    }

    /// Waits for the server itself.
    pub(super) async fn exited(&mut self) -> Option<ExitStatus> {
        tokio::select! {
            status = self.root.inner_mut().wait() => status.ok(),
            never = self.descendants.keep_reaping() => match never {},
        }
    }

    /// Sends SIGTERM, and after a second SIGKILL, over and over, since what is left may still be starting more.
    pub(super) async fn stop(mut self) {
        use std::time::{Duration, Instant};

        use nix::sys::signal::Signal;

        self.signal(Some(Signal::SIGTERM));
        for signal in [None, Some(Signal::SIGKILL)] {
            let start = Instant::now();
            while self.signal(signal) && start.elapsed() < Duration::from_secs(1) {
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        }
        self.descendants.dismiss_guard().await;
    }

    /// Whether there was anything to signal.
    fn signal(&mut self, signal: Option<nix::sys::signal::Signal>) -> bool {
        let _ = self.root.inner_mut().try_wait();
        if let Some(signal) = signal {
            // The group may be empty already.
            let _ = self.root.signal(signal as i32);
        }
        self.descendants.signal_strays(signal)
    }
}

#[cfg(windows)]
impl Tree {
    pub(super) fn spawn(command: Command) -> io::Result<Self> {
        Ok(Self { root: CommandWrap::from(command).wrap(KillOnDrop).wrap(process_wrap::tokio::JobObject).spawn()? })
    }

    /// Waits for the server itself.
    pub(super) async fn exited(&mut self) -> Option<ExitStatus> {
        self.root.inner_mut().wait().await.ok()
    }

    pub(super) async fn stop(mut self) {
        let _ = Box::into_pin(self.root.kill()).await;
    }
}
