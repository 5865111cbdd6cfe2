//! Our standard streams, polled directly where they are pipes (most clients) or sockets (Node's).
//!
//! Tokio's own hand every read and write to another thread, which would double what the wrapper adds to a call.

use tokio::io::{AsyncRead, AsyncWrite};

pub(crate) fn input() -> Box<dyn AsyncRead + Send + Unpin> {
    #[cfg(unix)]
    if let Some(pipe) = unix::open(std::io::stdin(), tokio::net::unix::pipe::Receiver::from_owned_fd) {
        return Box::new(pipe);
    }
    Box::new(tokio::io::stdin())
}

pub(crate) fn output() -> Box<dyn AsyncWrite + Send + Unpin> {
    #[cfg(unix)]
    if let Some(pipe) = unix::open(std::io::stdout(), tokio::net::unix::pipe::Sender::from_owned_fd) {
        return Box::new(pipe);
    }
    Box::new(tokio::io::stdout())
}

#[cfg(unix)]
mod unix {
    use std::io;
    use std::os::fd::{AsFd, OwnedFd};
    use std::os::unix::net;

    use tokio::net::UnixStream;
    use tokio_util::either::Either;

    /// `None` for a terminal or a file.
    pub(super) fn open<P>(stream: impl AsFd, pipe: fn(OwnedFd) -> io::Result<P>) -> Option<Either<P, UnixStream>> {
        let copy = || stream.as_fd().try_clone_to_owned();
        let socket = |_| {
            let socket = net::UnixStream::from(copy()?);
            socket.local_addr()?;
            socket.set_nonblocking(true)?;
            UnixStream::from_std(socket).map(Either::Right)
        };
        copy().and_then(pipe).map(Either::Left).or_else(socket).ok()
    }
}
