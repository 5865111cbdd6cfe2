//! Accepts connections, and drains them at the end.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;

use http::header::CONNECTION;
use http::{HeaderValue, StatusCode};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;

use super::connections::Slot;
use super::dispatch::{Dispatcher, Mount};
use super::shared::{Current, Options, Shared};
use super::socket::Socket;
use crate::config::Config;

/// Room for a fleet of agents that all reconnect at once.
const BACKLOG: u32 = 4096;
/// Longer than clients keep an idle connection, so that they are the ones to close it.
const IDLE_CONNECTION: Duration = Duration::from_secs(120);
/// How long a client may take no byte of its reply, which meanwhile counts against everyone's memory.
const UNREAD_REPLY: Duration = Duration::from_mins(5);
/// Bounds a request's head, and what is queued for a slow reader.
const CONNECTION_BUFFER: usize = 64 << 10;

pub(crate) fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this option would let another process take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// The routes, gates and metrics. Clones share them, and may serve on several listeners.
#[derive(Clone)]
pub(crate) struct Proxy(Current);

impl Proxy {
    pub(crate) fn new(options: Options) -> miette::Result<Self> {
        Shared::new(options).map(Current::new).map(Self)
    }

    /// Gives new calls a configuration that has been read again. After an error, the old one stays.
    pub(crate) fn reload(&self, config: miette::Result<Config>) -> miette::Result<()> {
        let reloaded = config.and_then(|config| self.0.configure(config));
        self.0.get().metrics.note_reload(reloaded.is_ok());
        reloaded
    }

    /// Serves until `shutdown`, and then lets calls in progress finish, for at most `server.drain`.
    pub(crate) async fn serve(self, listener: TcpListener, mount: Mount, shutdown: CancellationToken) {
        let (metrics, monitor) = (self.0.get().metrics.clone(), self.0.get().monitor.clone());
        tokio::select! {
            () = shutdown.cancelled() => {}
            never = accept(&self.0, listener, mount, &shutdown) => match never {},
            never = metrics.keep_up() => match never {},
            never = monitor.keep_looking() => match never {},
        }
        drain(&self.0.get()).await;
    }
}

async fn accept(current: &Current, listener: TcpListener, mount: Mount, shutdown: &CancellationToken) -> Infallible {
    let (connections, tasks) = (current.get().connections.clone(), current.get().tasks.clone());
    loop {
        match listener.accept().await {
            Ok((socket, _)) => {
                // Without it, small events wait for the client's acknowledgement of the last.
                let _ = socket.set_nodelay(true);
                // A token of its own spares each connection the lock that all would otherwise take at every wake.
                let slot = connections.admit(shutdown.child_token()).await;
                tasks.spawn(converse(current.clone(), socket, mount.clone(), slot));
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                // Most likely there are no descriptors left, and trying at once would spin.
                connections.close_idle();
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn drain(shared: &Shared) {
    shared.tasks.close();
    if tokio::time::timeout(shared.server.drain, shared.tasks.wait()).await.is_err() {
        tracing::warn!(calls = shared.calls_in_progress(), "`server.drain` has passed; ending what is left");
        shared.stop.cancel();
        // Time for those calls to tell their clients.
        let _ = tokio::time::timeout(Duration::from_secs(1), shared.tasks.wait()).await;
    }
}

async fn converse(current: Current, socket: impl AsyncRead + AsyncWrite + Send + 'static, mount: Mount, slot: Slot) {
    let (connection, connections) = (slot.connection.clone(), current.get().connections.clone());
    let mut socket = TimeoutWriter::new(socket);
    socket.set_timeout(Some(UNREAD_REPLY));
    let dispatcher = Dispatcher::new(&current, &mount, &connection);
    let service = service_fn(|request| async {
        connection.begin_request();
        let mut response = dispatcher.answer(request).await;
        connection.end_request();
        if connections.is_crowded() && response.status() != StatusCode::SWITCHING_PROTOCOLS {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok::<_, Infallible>(response)
    });
    let conversation = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_CONNECTION)
        .max_buf_size(CONNECTION_BUFFER)
        .serve_connection(TokioIo::new(Socket::new(Box::pin(socket), slot)), service)
        .with_upgrades();
    let mut conversation = pin!(conversation);
    // An error here is a client that left or does not speak HTTP; hyper has answered it where it could.
    if connection.closing.run_until_cancelled(conversation.as_mut()).await.is_none() {
        conversation.as_mut().graceful_shutdown();
        let _ = conversation.await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncWriteExt, duplex};
    use tokio::time::{Instant, timeout};

    use super::*;
    use crate::http_client::HttpClient;

    #[tokio::test(start_paused = true)]
    async fn a_client_that_never_reads_its_reply_is_disconnected() {
        let config = Config {
            path: None,
            server: Default::default(),
            routes: Vec::new(),
            mcp: Default::default(),
            rules: Default::default(),
        };
        let Proxy(current) = Proxy::new(Options::new(config, HttpClient::direct())).unwrap();
        let (mut client, socket) = duplex(64);
        client.write_all(b"GET /healthz HTTP/1.1\r\nconnection: close\r\n\r\n").await.unwrap();
        let start = Instant::now();
        let slot = current.get().connections.admit(CancellationToken::new()).await;
        let conversation = converse(current, socket, Mount::All, slot);
        timeout(2 * UNREAD_REPLY, conversation).await.unwrap();
        assert!(start.elapsed() >= UNREAD_REPLY);
    }
}
