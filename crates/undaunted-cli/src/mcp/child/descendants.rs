//! The two things that a process group does not cover.
//!
//! What leaves the group, as a detached browser does, is still found on Linux, where we adopt our descendants'
//! orphans. And in case we are killed ourselves, a guard outlives us.

use std::convert::Infallible;
use std::process::Stdio;
use std::{fs, io};

use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, getpgid};
use process_wrap::tokio::{ChildWrapper, CommandWrap, ProcessGroup};
use tokio::process::{Child, Command};
use tokio::signal::unix::{self, SignalKind};

/// Its `read` returns when our end of its stdin closes, which the kernel does however we die.
const GUARD: &str = r#"read _; sleep 1; kill -s TERM -- "-$1" && sleep 1 && kill -s KILL -- "-$1""#;

pub(super) struct Descendants {
    /// The server, which leads the group.
    leader: Pid,
    guard: Option<Child>,
    /// Children of ours that are not the server's: the guard, and any that a shell left us with `exec`.
    bystanders: Vec<Pid>,
    child_ended: unix::Signal,
}

impl Descendants {
    /// Starts the server, and follows all that it starts.
    pub(super) fn spawn(server: &mut CommandWrap) -> io::Result<(Box<dyn ChildWrapper>, Self)> {
        // A sandbox may forbid this, and then the group is all that we can reach.
        #[cfg(target_os = "linux")]
        let _ = nix::sys::prctl::set_child_subreaper(true);
        let mut bystanders = children(Pid::this());
        let child_ended = unix::signal(SignalKind::child())?;
        let server = server.wrap(ProcessGroup::leader()).spawn()?;
        let leader = pid(server.id().expect("a process has an id until it is waited for"));
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", GUARD, "guard", &leader.to_string()]).process_group(0);
        // An image may have no shell.
        let guard = guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok();
        bystanders.extend(guard.as_ref().and_then(Child::id).map(pid));
        Ok((server, Self { leader, guard, bystanders, child_ended }))
    }

    pub(super) async fn keep_reaping(&mut self) -> Infallible {
        loop {
            self.child_ended.recv().await;
            self.reap();
        }
    }

    /// Signals those that have left the group. Returns whether any process is left, in the group or out of it.
    pub(super) fn signal_strays(&self, signal: Option<Signal>) -> bool {
        self.reap();
        let mut all = self.ours();
        let mut next = 0;
        while let Some(&parent) = all.get(next) {
            all.extend(children(parent));
            next += 1;
        }
        let strays = all.into_iter().filter(|&process| getpgid(Some(process)) != Ok(self.leader));
        strays.filter(|&stray| kill(stray, signal).is_ok()).count() > 0 || killpg(self.leader, None).is_ok()
    }

    pub(super) async fn dismiss_guard(self) {
        if let Some(mut guard) = self.guard {
            let _ = guard.kill().await;
        }
    }

    /// Collects the adopted processes that have ended. Tokio collects the server.
    fn reap(&self) {
        for orphan in self.ours().into_iter().filter(|&child| child != self.leader) {
            let _ = waitpid(orphan, Some(WaitPidFlag::WNOHANG));
        }
    }

    fn ours(&self) -> Vec<Pid> {
        children(Pid::this()).into_iter().filter(|child| !self.bystanders.contains(child)).collect()
    }
}

fn pid(id: u32) -> Pid {
    Pid::from_raw(id.cast_signed())
}

/// Empty where there is no `/proc`.
fn children(parent: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|id| id.parse().ok()).map(Pid::from_raw).collect()
}
