//! One run of the server's command.

use std::ffi::OsString;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tokio::process::Command;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::pipes::{self, Input, Tail};
use super::tree::Tree;
use crate::mcp::fault::Fault;
use crate::mcp::link::{Channel, Link};

/// How long the streams and the exit status of a dying process may lag behind each other.
const LAG: Duration = Duration::from_millis(250);
/// From closing stdin to SIGTERM. With the second until SIGKILL, it fits in the four that the SDKs give us.
const GRACE: Duration = Duration::from_secs(2);

pub(crate) struct Process {
    pub(crate) link: Arc<Link>,
    tree: Tree,
    writer: AbortOnDropHandle<()>,
    reader: AbortOnDropHandle<()>,
    /// Cancelled once either stream of messages has closed.
    closed: CancellationToken,
    stderr: Tail,
}

impl Process {
    pub(crate) fn start(words: &[OsString], link: impl FnOnce(Box<dyn Channel>) -> Arc<Link>) -> Result<Self, Fault> {
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut tree = Tree::spawn(command).map_err(|error| {
            let path = Path::new(&words[0]);
            let program = path.file_name().unwrap_or(&words[0]).display();
            let fault = Fault::broken(match error.kind() {
                std::io::ErrorKind::NotFound => format!("cannot start `{program}`: command not found"),
                _ => format!("cannot start `{program}`: {error}"),
            });
            fault.with_note(format!("The command is `{}`. Check that path, or set PATH for it", path.display()))
        })?;
        let root = &mut tree.root;
        let (Some(stdin), Some(stdout), Some(stderr)) =
            (root.stdin().take(), root.stdout().take(), root.stderr().take())
        else {
            unreachable!("all three streams are piped")
        };
        let (input, queue) = Input::new();
        let (link, closed) = (link(Box::new(input)), CancellationToken::new());
        let writer = tokio::spawn(pipes::write(stdin, queue, link.clone(), closed.clone().drop_guard()));
        let reader = tokio::spawn(pipes::read(stdout, link.clone(), closed.clone().drop_guard()));
        let (writer, reader) = (AbortOnDropHandle::new(writer), AbortOnDropHandle::new(reader));
        Ok(Self { link, tree, writer, reader, closed, stderr: Tail::follow(stderr) })
    }

    /// Waits until the process is of no more use, and says why.
    pub(crate) async fn ended(&mut self) -> Fault {
        tokio::select! {
            _ = self.tree.exited() => {}
            () = self.closed.cancelled() => {}
            () = self.link.hung() => return Fault::broken("the server stopped answering"),
        }
        self.link.retire();
        let status = self.drain_output().await;
        self.fault(status)
    }

    /// Lets through what a dying process has written. A grandchild may hold its streams open for ever.
    async fn drain_output(&mut self) -> Option<ExitStatus> {
        let streams = async {
            if !self.reader.is_finished() {
                let _ = (&mut self.reader).await;
            }
            self.stderr.closed().await;
        };
        let (status, _) = tokio::join!(timeout(LAG * 2, self.tree.exited()), timeout(LAG, streams));
        status.ok().flatten()
    }

    fn fault(&self, status: Option<ExitStatus>) -> Fault {
        let reason = match status.map(|status| (status.code(), status)) {
            Some((Some(code), _)) => format!("the server exited with code {code}"),
            Some((None, status)) => format!("the server was killed by {status}"),
            None => "the server closed its standard input or output".to_owned(),
        };
        Fault::broken(reason).with_note(self.stderr.quote())
    }

    /// Closes the server's stdin and gives it time to leave, or less once `hurry` is cancelled.
    /// Returns the fault if it left with an error.
    pub(crate) async fn ask_to_leave(&mut self, hurry: &CancellationToken) -> Option<Fault> {
        self.writer.abort();
        let hurried = async {
            hurry.cancelled().await;
            sleep(LAG * 2).await;
        };
        tokio::select! {
            _ = self.tree.exited() => {}
            () = sleep(GRACE) => return None,
            () = hurried => return None,
        }
        self.drain_output().await.filter(|status| !status.success()).map(|status| self.fault(Some(status)))
    }

    /// Ends the process, and all that it started.
    pub(crate) async fn stop(self) {
        self.writer.abort();
        self.tree.stop().await;
    }
}
