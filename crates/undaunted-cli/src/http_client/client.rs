//! The client, and its pools of connections.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use http::header::PROXY_AUTHORIZATION;
use http::uri::Scheme;
use http::{Request, Response, Version};
use http_body_util::Full;
use hyper_util::client::legacy::Client;
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use tokio::sync::Semaphore;

use super::body::Body;
use super::connect::{Connector, Pool, Protocols};
use super::error::HttpError;
use crate::descriptors;
use crate::sync::lock;

/// The number of streams that HTTP/2 servers commonly allow on one connection.
pub(super) const STREAMS_PER_CONNECTION: usize = 100;

/// A client whose clones share their connections.
#[derive(Clone)]
pub(crate) struct HttpClient(Arc<Pools>);

struct Pools {
    proxies: Arc<Matcher>,
    /// For plain HTTP, and for upgrades, which HTTP/2 does not have.
    http1: Pool,
    /// A pool keeps one HTTP/2 connection to a host and queues what does not fit on it, which would park a model
    /// call behind others that run for minutes. So each call holds a reference to its pool, and a full pool is
    /// joined by another.
    tls: Mutex<Vec<Arc<Pool>>>,
    tls_connector: Connector,
}

impl HttpClient {
    /// A client that obeys `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY`.
    pub(crate) fn from_env() -> Self {
        Self::through(Matcher::from_env())
    }

    /// A client that uses no proxy, for servers of our own.
    pub(crate) fn direct() -> Self {
        Self::through(Matcher::builder().build())
    }

    pub(super) fn through(proxies: Matcher) -> Self {
        let (proxies, room) = (Arc::new(proxies), Arc::new(Semaphore::new(descriptors::for_targets())));
        Self(Arc::new(Pools {
            http1: pool(Connector::new(proxies.clone(), Protocols::Http1, room.clone())),
            tls: Mutex::default(),
            tls_connector: Connector::new(proxies.clone(), Protocols::Any, room),
            proxies,
        }))
    }

    /// Sends a request with an absolute URI, and returns once the response's head is in. Dropping the future or
    /// the body ends the exchange.
    pub(crate) async fn send(&self, request: Request<Full<Bytes>>) -> Result<Response<Body>, HttpError> {
        if request.uri().scheme() != Some(&Scheme::HTTPS) {
            return self.send_http1(request).await;
        }
        let pool = self.tls_pool_with_room();
        let response = pool.request(self.prepare(request)).await?;
        Ok(response.map(|incoming| Body::from_wire(incoming, Some(pool))))
    }

    /// As [`send`](Self::send), but never over HTTP/2, so that `hyper::upgrade::on` can take over after a 101.
    pub(crate) async fn send_http1(&self, request: Request<Full<Bytes>>) -> Result<Response<Body>, HttpError> {
        let response = self.0.http1.request(self.prepare(request)).await?;
        Ok(response.map(|incoming| Body::from_wire(incoming, None)))
    }

    fn prepare(&self, mut request: Request<Full<Bytes>>) -> Request<Full<Bytes>> {
        // To the pool this means "whatever the server speaks"; a version copied from a client would be demanded.
        *request.version_mut() = Version::HTTP_11;
        // Inside a tunnel the header would reach the target, so there it goes on the CONNECT instead.
        if request.uri().scheme() == Some(&Scheme::HTTP)
            && let Some(proxy) = self.0.proxies.intercept(request.uri())
            && let Some(credentials) = proxy.basic_auth()
        {
            request.headers_mut().insert(PROXY_AUTHORIZATION, credentials.clone());
        }
        request
    }

    pub(super) fn tls_pool_with_room(&self) -> Arc<Pool> {
        let mut pools = lock(&self.0.tls);
        if let Some(pool) = pools.iter().find(|pool| Arc::strong_count(pool) <= STREAMS_PER_CONNECTION) {
            return pool.clone();
        }
        let added = Arc::new(pool(self.0.tls_connector.clone()));
        pools.push(added.clone());
        added
    }
}

fn pool(connector: Connector) -> Pool {
    Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        // Load balancers commonly close at 60 s, and a write that races with that close has an unknown outcome.
        .pool_idle_timeout(Duration::from_secs(50))
        .pool_max_idle_per_host(descriptors::for_idle_target())
        .http1_max_buf_size(64 << 10)
        // Slow readers must not use up the window that they share with the other streams.
        .http2_initial_stream_window_size(256 << 10)
        .http2_initial_connection_window_size(32 << 20)
        // Without pings, every retry would go down the same silently dead connection.
        .http2_keep_alive_interval(Duration::from_secs(30))
        .build(connector)
}
