//! A loopback HTTP server whose answers pass through the injector.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::injector::Chaos;
use crate::http_client::{Body, HttpError};

/// A JSON service that fails as its [`Chaos`] tells it to. Dropping it stops it.
pub(crate) struct FaultyServer {
    address: SocketAddr,
    service: Arc<Service>,
    _accepting: AbortOnDropHandle<()>,
}

struct Service {
    chaos: Chaos,
    latency: Duration,
    answer: Box<dyn Fn(&Value) -> Value + Send + Sync>,
    requests: AtomicUsize,
}

impl FaultyServer {
    /// Serves `answer` on a free port. It is given the body of each request that gets through, after `latency`.
    pub(crate) async fn start(
        chaos: Chaos,
        latency: Duration,
        answer: impl Fn(&Value) -> Value + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let service = Arc::new(Service { chaos, latency, answer: Box::new(answer), requests: AtomicUsize::new(0) });
        let accepting = AbortOnDropHandle::new(tokio::spawn(accept(listener, service.clone())));
        Ok(Self { address, service, _accepting: accepting })
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub(crate) fn chaos(&self) -> &Chaos {
        &self.service.chaos
    }

    /// How many requests have arrived, whatever became of them.
    pub(crate) fn requests(&self) -> usize {
        self.service.requests.load(Ordering::Relaxed)
    }
}

async fn accept(listener: TcpListener, service: Arc<Service>) {
    let mut connections = JoinSet::new();
    while let Ok((socket, _)) = listener.accept().await {
        let service = service.clone();
        let respond = service_fn(move |request| service.clone().respond(request));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), respond));
    }
}

impl Service {
    /// An error makes hyper drop the connection.
    async fn respond(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Body>, HttpError> {
        self.requests.fetch_add(1, Ordering::Relaxed);
        let body = request.into_body().collect().await.map_err(|_| HttpError::broken("the client left"))?;
        let question = serde_json::from_slice(&body.to_bytes()).unwrap_or_default();
        let answer = async {
            tokio::time::sleep(self.latency).await;
            let mut response = Response::new(Body::whole((self.answer)(&question).to_string()));
            response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            Ok(response)
        };
        self.chaos.around((None, 0), answer).await
    }
}
