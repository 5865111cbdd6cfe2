//! Opens a connection: TCP, then a proxy's tunnel if one applies, then TLS if the URL asks for it.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::Uri;
use http::uri::Scheme;
use http_body_util::Full;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::{ConfigBuilderExt, HttpsConnector};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use rustls::ClientConfig;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tower_service::Service;

use super::error::{Cause, HttpError};

pub(super) type Pool = Client<Connector, Full<Bytes>>;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Read on first use, so that plain HTTP needs neither the memory nor any installed roots.
static TLS: LazyLock<Result<ClientConfig, rustls::Error>> = LazyLock::new(|| {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder.try_with_platform_verifier()?.with_no_client_auth())
});

/// What to offer a server during the TLS handshake.
#[derive(Clone, Copy)]
pub(super) enum Protocols {
    Http1,
    Any,
}

impl Protocols {
    fn over<C>(self, transport: C) -> Result<HttpsConnector<C>, Cause> {
        let mut config = TLS.clone()?;
        config.alpn_protocols = match self {
            Self::Http1 => vec![b"http/1.1".into()],
            Self::Any => vec![b"h2".into(), b"http/1.1".into()],
        };
        Ok((transport, config).into())
    }
}

#[derive(Clone)]
pub(super) struct Connector(Arc<Route>);

struct Route {
    proxies: Arc<Matcher>,
    protocols: Protocols,
    /// One permit for each connection that may yet be opened.
    room: Arc<Semaphore>,
}

impl Connector {
    pub(super) fn new(proxies: Arc<Matcher>, protocols: Protocols, room: Arc<Semaphore>) -> Self {
        Self(Arc::new(Route { proxies, protocols, room }))
    }

    async fn connect(self, target: Uri) -> Result<Link, HttpError> {
        let proxy = self.0.proxies.intercept(&target);
        let proxy_scheme = proxy.as_ref().and_then(|proxy| proxy.uri().scheme_str());
        if let Some(scheme) = proxy_scheme.filter(|scheme| !matches!(*scheme, "http" | "https")) {
            return Err(HttpError::unsupported_proxy(scheme));
        }
        let proxied = proxy.is_some();
        // Meanwhile the pool hands the request any connection that falls idle.
        let room = timeout(CONNECT_TIMEOUT, self.0.room.clone().acquire_owned()).await;
        let room = room.ok().and_then(Result::ok).ok_or_else(HttpError::out_of_descriptors)?;
        let link = timeout(CONNECT_TIMEOUT, open(target, proxy, self.0.protocols))
            .await
            .map_err(|_| HttpError::connect_timeout(CONNECT_TIMEOUT))?
            .map_err(|cause| HttpError::connecting(cause, proxied))?;
        Ok(Link { _room: Some(room), ..link })
    }
}

impl Service<Uri> for Connector {
    type Response = Link;
    type Error = HttpError;
    type Future = BoxFuture<'static, Result<Link, HttpError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), HttpError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        Box::pin(self.clone().connect(target))
    }
}

async fn open(target: Uri, proxy: Option<Intercept>, protocols: Protocols) -> Result<Link, Cause> {
    let Some(proxy) = proxy else { return open_directly(target, protocols).await };
    if !is_https(&target) {
        return Ok(Link { forwards: true, ..open_directly(proxy.uri().clone(), Protocols::Http1).await? });
    }
    let mut tunnel = Tunnel::new(proxy.uri().clone(), Protocols::Http1.over(tcp())?);
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    Ok(Link::new(protocols.over(tunnel)?.call(target).await?))
}

async fn open_directly(address: Uri, protocols: Protocols) -> Result<Link, Cause> {
    if is_https(&address) {
        Ok(Link::new(protocols.over(tcp())?.call(address).await?))
    } else {
        Ok(Link::new(tcp().call(address).await?))
    }
}

fn is_https(uri: &Uri) -> bool {
    uri.scheme() == Some(&Scheme::HTTPS)
}

fn tcp() -> HttpConnector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    // A model can be silent for longer than a NAT remembers a connection.
    tcp.set_keepalive(Some(Duration::from_secs(30)));
    tcp
}

trait Io: Read + Write + Connection + Send + Unpin {}
impl<T: Read + Write + Connection + Send + Unpin> Io for T {}

/// An open connection, whatever its layers.
pub(super) struct Link {
    io: Box<dyn Io>,
    /// The other end is a forwarding proxy, which needs whole URLs in requests.
    forwards: bool,
    _room: Option<OwnedSemaphorePermit>,
}

impl Link {
    fn new(io: impl Io + 'static) -> Self {
        Self { io: Box::new(io), forwards: false, _room: None }
    }
}

impl Connection for Link {
    fn connected(&self) -> Connected {
        self.io.connected().proxy(self.forwards)
    }
}

impl Read for Link {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: ReadBufCursor<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_read(cx, buffer)
    }
}

impl Write for Link {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[io::IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.io).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.io.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.io).poll_shutdown(cx)
    }
}
