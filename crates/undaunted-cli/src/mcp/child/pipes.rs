//! The three standard streams of a server.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::io::{AsyncReadExt, AsyncWriteExt, Stderr, stderr};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::mpsc;
use tokio::task::AbortHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::mcp::link::{Channel, Link};
use crate::mcp::wire::{self, Frame, Frames, Id, LIMIT, Message, Packet, Role, Unreadable};
use crate::sync::lock;

/// The queue for a server's stdin.
pub(super) struct Input(mpsc::Sender<Message>);

impl Input {
    pub(super) fn new() -> (Self, mpsc::Receiver<Message>) {
        let (sender, queue) = mpsc::channel(64);
        (Self(sender), queue)
    }
}

/// The queue closes only when the link is ending, which fails whatever waits for an answer.
impl Channel for Input {
    fn request<'a>(&'a self, _: &'a Arc<Link>, _: Id, request: Message) -> BoxFuture<'a, Option<AbortHandle>> {
        self.0.send(request).map(|_| None).boxed()
    }

    fn tell<'a>(&'a self, _: &'a Arc<Link>, message: Message) -> BoxFuture<'a, ()> {
        self.0.send(message).map(drop).boxed()
    }

    fn is_remote(&self) -> bool {
        false
    }

    fn may_be_forgotten(&self) -> bool {
        false
    }
}

pub(super) async fn write(
    mut stdin: ChildStdin,
    mut queue: mpsc::Receiver<Message>,
    link: Arc<Link>,
    _open: DropGuard,
) {
    while let Some(message) = queue.recv().await {
        let request = message.id().filter(|_| message.role() == Role::Request);
        if request.as_ref().is_some_and(|id| !link.mark_sent(id, true)) {
            continue;
        }
        if stdin.write_all(message.into_line().as_bytes()).await.is_err() {
            // The pipe had no reader for the end of the line, so the request was never whole.
            request.inspect(|id| _ = link.mark_sent(id, false));
            return;
        }
    }
}

pub(super) async fn read(stdout: ChildStdout, link: Arc<Link>, _open: DropGuard) {
    let (mut frames, mut stderr) = (Frames::new(stdout, LIMIT), stderr());
    while let Ok(Some(frame)) = frames.next().await {
        let packet = match frame {
            Frame::Line(line) => Packet::parse(line),
            Frame::TooLarge(outline) => {
                link.receive_too_large(outline);
                continue;
            }
        };
        match packet {
            Ok(packet) => {
                for message in packet.into_messages() {
                    link.receive(message).await;
                }
            }
            Err(Unreadable(mut junk)) => {
                if let Some(response) = split_off_response(&mut junk, &link) {
                    link.receive(response).await;
                }
                if !junk.trim().is_empty() {
                    pass_on(&mut stderr, (junk + "\n").as_bytes()).await;
                }
            }
        }
    }
}

/// Junk with no line ending runs into the next message. Only an awaited response is rescued, since anything else
/// may be a log line that quotes a message.
fn split_off_response(junk: &mut String, link: &Link) -> Option<Message> {
    let (at, response) = junk.match_indices("{\"").take(8).find_map(|(at, _)| {
        let message = Message::parse(junk[at..].to_owned()).ok()?;
        (message.is_response() && link.awaits(&message.id()?)).then_some((at, message))
    })?;
    junk.truncate(at);
    Some(response)
}

async fn pass_on(stderr: &mut Stderr, bytes: &[u8]) {
    // The server must not suffer for a client that has closed our stderr.
    let _ = stderr.write_all(bytes).await;
    let _ = stderr.flush().await;
}

/// Copies a server's stderr to ours, and keeps the end of it.
pub(super) struct Tail {
    kept: Arc<Mutex<VecDeque<u8>>>,
    closed: CancellationToken,
}

impl Tail {
    const KEPT: usize = 2000;

    pub(super) fn follow(mut theirs: ChildStderr) -> Self {
        let tail = Self { kept: Arc::default(), closed: CancellationToken::new() };
        let (kept, closed) = (tail.kept.clone(), tail.closed.clone());
        tokio::spawn(async move {
            let (mut ours, mut buffer) = (stderr(), vec![0; 16 << 10]);
            while let Ok(length @ 1..) = theirs.read(&mut buffer).await {
                {
                    let mut kept = lock(&kept);
                    kept.extend(&buffer[..length]);
                    let excess = kept.len().saturating_sub(Self::KEPT);
                    kept.drain(..excess);
                }
                pass_on(&mut ours, &buffer[..length]).await;
            }
            closed.cancel();
        });
        tail
    }

    pub(super) async fn closed(&self) {
        self.closed.cancelled().await;
    }

    /// Empty if the server wrote nothing.
    pub(super) fn quote(&self) -> String {
        match wire::text(lock(&self.kept).iter().copied().collect()).trim() {
            "" => String::new(),
            text => format!("The end of its stderr:\n{text}"),
        }
    }
}
