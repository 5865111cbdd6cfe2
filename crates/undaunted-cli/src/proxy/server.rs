//! Accepts connections, and drains them at the end.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use super::{Mount, Shared, dispatch};

/// Longer than clients keep an idle connection, so that they are the ones to close it.
const IDLE_CONNECTION: Duration = Duration::from_secs(120);
/// Bounds a request's head, and what is queued for a slow reader.
const CONNECTION_BUFFER: usize = 64 << 10;

pub(super) async fn serve(shared: Arc<Shared>, listener: TcpListener, mount: Mount, shutdown: CancellationToken) {
    let mount = Arc::new(mount);
    while let Some(accepted) = shutdown.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((socket, _)) => {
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

async fn converse(shared: Arc<Shared>, socket: TcpStream, mount: Arc<Mount>, shutdown: CancellationToken) {
    // Without it, small events wait for the client's acknowledgement of the last.
    let _ = socket.set_nodelay(true);
    let service = service_fn(|request| dispatch::answer(&shared, &mount, request).map(Ok::<_, Infallible>));
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_CONNECTION)
        .max_buf_size(CONNECTION_BUFFER)
        .serve_connection(TokioIo::new(socket), service)
        .with_upgrades();
    let mut connection = pin!(connection);
    // An error here is a client that left or does not speak HTTP; hyper has answered it where it could.
    if shutdown.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
