//! Small scenarios played twice: by the simulator, and in real time through `undaunted serve`.

use std::convert::Infallible;
use std::process::Stdio;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::Command;

use crate::{UNDAUNTED, ours};

const AGENTS: usize = 20;
const ANSWER: &str = r#"{"choices": [{"message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}]}"#;

struct Upstream {
    /// The error, if any, for a request this many seconds after the first.
    fault: Box<dyn Fn(f64) -> Option<u16> + Send + Sync>,
    first_request: OnceLock<Instant>,
    failed: AtomicU32,
}

impl Upstream {
    async fn answer(self: Arc<Self>) -> Result<Response<Full<Bytes>>, Infallible> {
        let error = (self.fault)(self.first_request.get_or_init(Instant::now).elapsed().as_secs_f64());
        self.failed.fetch_add(error.is_some().into(), Ordering::Relaxed);
        tokio::time::sleep(Duration::from_millis(if error.is_some() { 50 } else { 200 })).await;
        let mut response = Response::builder().status(error.unwrap_or(200)).header("content-type", "application/json");
        if error == Some(429) {
            response = response.header("retry-after", "1");
        }
        Ok(response.body(if error.is_some() { "{}" } else { ANSWER }.into()).unwrap())
    }

    async fn serve(self: Arc<Self>, listener: TcpListener) {
        while let Ok((socket, _)) = listener.accept().await {
            let upstream = self.clone();
            let service = service_fn(move |_| upstream.clone().answer());
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
        }
    }
}

/// Whether every call of one run succeeded.
async fn run(proxy: &str, steps: u32) -> bool {
    let client = Client::builder(TokioExecutor::new()).build_http();
    for _ in 0..steps {
        let request = Request::post(format!("{proxy}/openai/chat/completions"))
            .header("content-type", "application/json")
            .body(Full::<Bytes>::from(r#"{"model": "m", "messages": []}"#));
        let (head, body) = client.request(request.unwrap()).await.unwrap().into_parts();
        if !head.status.is_success() || body.collect().await.is_err() {
            return false;
        }
    }
    true
}

async fn compare(scenario: &str, steps: u32, fault: impl Fn(f64) -> Option<u16> + Send + Sync + 'static) {
    let simulated = ours(&format!("{scenario} --agents {AGENTS} --steps {steps} --ramp 0s --latency 200ms --spread 0"));

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let upstream = Arc::new(Upstream { fault: Box::new(fault), first_request: OnceLock::new(), failed: 0.into() });
    tokio::spawn(upstream.clone().serve(listener));
    let directory = tempfile::tempdir().unwrap();
    let route = |name| format!("[routes.{name}]\ntargets = [{{ url = \"http://{address}\" }}]\n");
    let config = ["openai", "anthropic", "gemini"].map(route).concat();
    std::fs::write(directory.path().join("undaunted.toml"), config).unwrap();
    let mut serve = Command::new(UNDAUNTED)
        .args(["serve", "--config", "undaunted.toml", "--listen", "127.0.0.1:0"])
        .current_dir(&directory)
        .env("NO_PROXY", "127.0.0.1")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(serve.stdout.take().unwrap()).lines();
    let greeting = lines.next_line().await.unwrap().unwrap();
    let proxy = greeting.strip_prefix("listening on ").unwrap();

    let runs = futures_util::future::join_all((0..AGENTS).map(|_| run(proxy, steps))).await;
    let finished = runs.iter().filter(|finished| **finished).count() as f64 / AGENTS as f64;
    let failed = f64::from(upstream.failed.load(Ordering::Relaxed));
    println!("{scenario}: {failed} failed requests over sockets, {} simulated", simulated.failed_requests);
    assert_eq!(finished, simulated.finished);
    // A busy machine spreads out or bunches the requests that are on their way when a fault shows.
    assert!(failed > 0.0 && (failed - simulated.failed_requests).abs() <= AGENTS as f64);
}

#[tokio::test]
async fn an_outage_goes_as_simulated() {
    let fault = |at| (0.5..8.5).contains(&at).then_some(503);
    compare("outage --fault-start 500ms --fault-length 8s", 20, fault).await;
}

#[tokio::test]
async fn a_rate_limit_goes_as_simulated() {
    // The time at which a bucket of 10, refilled at 10 a second, would be full again.
    let full_at = Mutex::new(0.0_f64);
    let fault = move |at: f64| {
        let mut full_at = full_at.lock().unwrap();
        if *full_at - at > 0.9001 {
            return Some(429);
        }
        *full_at = full_at.max(at) + 0.1;
        None
    };
    compare("rate-limit", 6, fault).await;
}
