//! Accepts connections, and drains them at the end.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio_io_timeout::TimeoutWriter;
use tokio_util::sync::CancellationToken;

use super::{Mount, Shared, dispatch};

/// Longer than clients keep an idle connection, so that they are the ones to close it.
const IDLE_CONNECTION: Duration = Duration::from_secs(120);
/// How long a client may take no byte of its reply, which meanwhile counts against everyone's memory.
const UNREAD_REPLY: Duration = Duration::from_mins(5);
/// Bounds a request's head, and what is queued for a slow reader.
const CONNECTION_BUFFER: usize = 64 << 10;

pub(super) async fn serve(shared: Arc<Shared>, listener: TcpListener, mount: Mount, shutdown: CancellationToken) {
    let mount = Arc::new(mount);
    while let Some(accepted) = shutdown.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((socket, _)) => {
                // Without it, small events wait for the client's acknowledgement of the last.
                let _ = socket.set_nodelay(true);
                // A token of its own spares each connection the lock that all would otherwise take at every wake.
                shared.tasks.spawn(converse(shared.clone(), socket, mount.clone(), shutdown.child_token()));
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                // Most likely there are no descriptors left, and trying at once would spin.
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
    drop(listener);
    shared.tasks.close();
    if tokio::time::timeout(shared.server.drain, shared.tasks.wait()).await.is_err() {
        tracing::warn!(calls = shared.calls_in_progress(), "`server.drain` has passed; ending what is left");
        shared.stop.cancel();
        // Time for those calls to tell their clients.
        let _ = tokio::time::timeout(Duration::from_secs(1), shared.tasks.wait()).await;
    }
}

async fn converse(
    shared: Arc<Shared>,
    socket: impl AsyncRead + AsyncWrite + Send + 'static,
    mount: Arc<Mount>,
    shutdown: CancellationToken,
) {
    let mut socket = TimeoutWriter::new(socket);
    socket.set_timeout(Some(UNREAD_REPLY));
    let service = service_fn(|request| dispatch::answer(&shared, &mount, request).map(Ok::<_, Infallible>));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_CONNECTION)
        .max_buf_size(CONNECTION_BUFFER)
        .serve_connection(TokioIo::new(Box::pin(socket)), service)
        .with_upgrades();
    let mut connection = pin!(connection);
    // An error here is a client that left or does not speak HTTP; hyper has answered it where it could.
    if shutdown.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncWriteExt, duplex};
    use tokio::time::{Instant, timeout};

    use super::*;
    use crate::config::Config;
    use crate::http_client::HttpClient;
    use crate::proxy::{Options, Proxy};

    #[tokio::test(start_paused = true)]
    async fn a_client_that_never_reads_its_reply_is_disconnected() {
        let config = Config { path: None, server: Default::default(), routes: Vec::new(), mcp: Default::default() };
        let Proxy(shared) = Proxy::new(Options::new(config, HttpClient::direct())).unwrap();
        let (mut client, socket) = duplex(64);
        client.write_all(b"GET /healthz HTTP/1.1\r\nconnection: close\r\n\r\n").await.unwrap();
        let start = Instant::now();
        let conversation = converse(shared, socket, Arc::new(Mount::All), CancellationToken::new());
        timeout(2 * UNREAD_REPLY, conversation).await.unwrap();
        assert!(start.elapsed() >= UNREAD_REPLY);
    }
}
