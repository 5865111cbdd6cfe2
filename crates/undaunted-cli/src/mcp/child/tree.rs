//! The server's process and everything that it starts.
//!
//! The server leads a process group. What leaves the group, as a detached browser does, is still found on Linux,
//! where we adopt our descendants' orphans. And in case we are killed ourselves, a guard outlives us.

use std::process::{ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io};

use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::Pid;
use tokio::process::{Child, Command};
use tokio::signal::unix::{self, SignalKind};

/// From SIGTERM to SIGKILL.
const GRACE: Duration = Duration::from_secs(1);

/// Its `read` returns when our end of its stdin closes, which the kernel does however we die.
const GUARD: &str = r#"read _; sleep 1; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1""#;

pub(super) struct Tree {
    pub(super) root: Child,
    group: Pid,
    guard: Option<Child>,
    /// Children of ours that are not the server's: the guard, and any that a shell left us with `exec`.
    bystanders: Vec<Pid>,
    child_ended: unix::Signal,
}

impl Tree {
    pub(super) fn spawn(mut command: Command) -> io::Result<Self> {
        // A sandbox may forbid this, and then the group is all that we can reach.
        #[cfg(target_os = "linux")]
        let _ = nix::sys::prctl::set_child_subreaper(true);
        let mut bystanders = children(Pid::this());
        let child_ended = unix::signal(SignalKind::child())?;
        let root = command.process_group(0).kill_on_drop(true).spawn()?;
        let group = pid(&root).expect("a process has an id until it is waited for");
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", GUARD, "guard", &group.to_string()]).process_group(0);
        // An image may have no shell.
        let guard = guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
        bystanders.extend(guard.as_ref().and_then(pid));
        Ok(Self { root, group, guard, bystanders, child_ended })
    }

    /// Waits for the server itself.
    pub(super) async fn exited(&mut self) -> Option<ExitStatus> {
        loop {
            tokio::select! {
                status = self.root.wait() => return status.ok(),
                _ = self.child_ended.recv() => self.reap(),
            }
        }
    }

    pub(super) async fn stop(mut self) {
        self.signal(Some(Signal::SIGTERM));
        self.while_any_is_left(None).await;
        self.while_any_is_left(Some(Signal::SIGKILL)).await;
        if let Some(guard) = &mut self.guard {
            let _ = guard.kill().await;
        }
    }

    /// Sends `signal` over and over, since what is left may still be starting more.
    async fn while_any_is_left(&mut self, signal: Option<Signal>) {
        let start = Instant::now();
        while self.signal(signal) && start.elapsed() < GRACE {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    /// Whether there was anything to signal.
    fn signal(&mut self, signal: Option<Signal>) -> bool {
        let _ = self.root.try_wait();
        self.reap();
        let mut members = self.ours();
        let mut next = 0;
        while let Some(&parent) = members.get(next) {
            members.extend(children(parent));
            next += 1;
        }
        let mut any = killpg(self.group, signal).is_ok();
        for member in members.into_iter().filter(|&member| nix::unistd::getpgid(Some(member)) != Ok(self.group)) {
            any |= kill(member, signal).is_ok();
        }
        any
    }

    /// Collects the adopted processes that have ended. Tokio collects the server.
    fn reap(&self) {
        for orphan in self.ours().into_iter().filter(|&child| child != self.group) {
            let _ = waitpid(orphan, Some(WaitPidFlag::WNOHANG));
        }
    }

    fn ours(&self) -> Vec<Pid> {
        children(Pid::this()).into_iter().filter(|child| !self.bystanders.contains(child)).collect()
    }
}

fn pid(child: &Child) -> Option<Pid> {
    child.id().map(|id| Pid::from_raw(id.cast_signed()))
}

/// Empty where there is no `/proc`.
fn children(parent: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|id| id.parse().ok()).map(Pid::from_raw).collect()
}
