//! A provider on loopback, which fails as a test says.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

const ANSWER: &str = r#"{"choices": [{"message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}]}"#;
pub(crate) const BYTES_PER_TOKEN: usize = 4;

#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    pub(crate) nth: usize,
    /// Seconds after the first request.
    pub(crate) at: f64,
    pub(crate) tokens: f64,
}

/// A status, or `None` to hang; and headers.
pub(crate) type Reply = (Option<u16>, Vec<(&'static str, String)>);

pub(crate) struct Upstream {
    reply: Mutex<Box<dyn FnMut(Arrival) -> Reply + Send>>,
    first_request: OnceLock<Instant>,
    /// Each request, and whether it was answered.
    pub(crate) log: Mutex<Vec<(Arrival, bool)>>,
}

impl Upstream {
    pub(crate) async fn start(reply: impl FnMut(Arrival) -> Reply + Send + 'static) -> (Arc<Self>, SocketAddr) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let upstream =
            Self { reply: Mutex::new(Box::new(reply)), first_request: OnceLock::new(), log: Mutex::default() };
        let upstream = Arc::new(upstream);
        tokio::spawn(upstream.clone().serve(listener));
        (upstream, address)
    }

    async fn serve(self: Arc<Self>, listener: TcpListener) {
        while let Ok((socket, _)) = listener.accept().await {
            let upstream = self.clone();
            let service = service_fn(move |request| upstream.clone().answer(request));
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
        }
    }

    async fn answer(self: Arc<Self>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
        let bytes = request.collect().await.map_or(0, |body| body.to_bytes().len());
        let (status, headers) = self.decide((bytes / BYTES_PER_TOKEN) as f64);
        let Some(status) = status else { return std::future::pending().await };
        tokio::time::sleep(Duration::from_millis(if status == 200 { 200 } else { 50 })).await;
        let head = Response::builder().status(status).header("content-type", "application/json");
        let head = headers.into_iter().fold(head, |head, (name, value)| head.header(name, value));
        Ok(head.body(if status == 200 { ANSWER } else { "{}" }.into()).unwrap())
    }

    fn decide(&self, tokens: f64) -> Reply {
        let mut log = self.log.lock().unwrap();
        let at = self.first_request.get_or_init(Instant::now).elapsed().as_secs_f64();
        let arrival = Arrival { nth: log.len(), at, tokens };
        let reply = self.reply.lock().unwrap()(arrival);
        log.push((arrival, reply.0 == Some(200)));
        reply
    }
}
