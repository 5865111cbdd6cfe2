//! Small scenarios played twice: by the simulator, and in real time through `undaunted serve`.

use std::process::Stdio;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::Request;
use http_body_util::{BodyExt, Full};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::upstream::{Arrival, BYTES_PER_TOKEN, Reply, Upstream};
use crate::{UNDAUNTED, ours};

const AGENTS: u64 = 20;
/// Far longer than any of these takes, and far shorter than a hung attempt's timeout.
const PATIENCE: Duration = Duration::from_secs(240);

/// Makes one run's calls, of sizes in this range, and returns the seconds that they took.
async fn run(proxy: &str, seed: u64, steps: u32, (least, most): (f64, f64)) -> f64 {
    let (client, began) = (Client::builder(TokioExecutor::new()).build_http(), Instant::now());
    let mut rng = fastrand::Rng::with_seed(seed);
    for _ in 0..steps {
        let text = "a".repeat(BYTES_PER_TOKEN * (least * (most / least).powf(rng.f64())) as usize);
        let body = format!(r#"{{"model": "m", "messages": [{{"role": "user", "content": "{text}"}}]}}"#);
        let request = Request::post(format!("{proxy}/openai/chat/completions"))
            .header("content-type", "application/json")
            .body(Full::<Bytes>::from(body));
        let (head, body) = client.request(request.unwrap()).await.unwrap().into_parts();
        assert!(head.status.is_success() && body.collect().await.is_ok(), "{head:?}");
    }
    began.elapsed().as_secs_f64()
}

/// Checks that every run finishes both ways, with about as many failed requests. Returns the provider's log.
async fn compare(
    scenario: &str,
    steps: u32,
    sizes @ (least, most): (f64, f64),
    reply: impl FnMut(Arrival) -> Reply + Send + 'static,
) -> Vec<(Arrival, bool)> {
    let workload =
        format!("--agents {AGENTS} --steps {steps} --tokens {least}..{most} --ramp 0s --latency 200ms --spread 0");
    let simulated = ours(&format!("{scenario} {workload} --seeds 5"));

    let (upstream, address) = Upstream::start(reply).await;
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

    let runs = futures_util::future::join_all((0..AGENTS).map(|seed| run(proxy, seed, steps, sizes)));
    let run_time = tokio::time::timeout(PATIENCE, runs).await.unwrap().iter().sum::<f64>() / AGENTS as f64;
    let log = upstream.log.lock().unwrap().clone();
    let failed = log.iter().filter(|(_, answered)| !answered).count() as f64;
    let (simulated_failed, simulated_time) = (simulated.failed_requests, simulated.run_time_s.unwrap());
    println!("{scenario}: {failed} failed, {run_time:.1} s a run; simulated {simulated_failed}, {simulated_time:.1} s");
    // A busy machine spreads out or bunches the requests that are on their way when a fault shows.
    assert!(failed > 0.0 && (failed - simulated_failed).abs() <= AGENTS as f64);
    log
}

const SMALL: (f64, f64) = (10.0, 10.0);

fn plain(status: u16) -> Reply {
    (Some(status), if status == 429 { vec![("retry-after", "1".into())] } else { Vec::new() })
}

#[tokio::test]
async fn an_outage_goes_as_simulated() {
    let reply = |request: Arrival| plain(if (0.5..8.5).contains(&request.at) { 503 } else { 200 });
    compare("outage --fault-start 500ms --fault-length 8s", 20, SMALL, reply).await;
}

#[tokio::test]
async fn a_rate_limit_goes_as_simulated() {
    // The time at which a bucket of 10, refilled at 10 a second, would be full again.
    let mut full_at = 0.0_f64;
    let reply = move |Arrival { at, .. }| {
        if full_at - at > 0.9001 {
            return plain(429);
        }
        full_at = full_at.max(at) + 0.1;
        plain(200)
    };
    compare("rate-limit", 6, SMALL, reply).await;
}

#[tokio::test]
async fn hangs_go_as_simulated() {
    let reply = |request: Arrival| if request.nth % 20 == 7 { (None, Vec::new()) } else { plain(200) };
    let log = compare("flaky-hang", 20, SMALL, reply).await;
    assert!(log.len() <= 440, "{} requests for 400 calls", log.len());
}

#[tokio::test]
async fn noisy_429s_go_as_simulated() {
    let log = compare("noisy-429", 20, SMALL, |request| plain(if request.nth % 10 == 7 { 429 } else { 200 })).await;
    let others_went_on = |refused: &Arrival| log.iter().any(|(other, _)| (0.3..0.9).contains(&(other.at - refused.at)));
    let refusals: Vec<_> =
        log.iter().filter(|(_, answered)| !answered).map(|(request, _)| others_went_on(request)).collect();
    assert!(refusals.iter().filter(|went_on| **went_on).count() * 2 > refusals.len(), "{refusals:?}");
}

#[tokio::test]
async fn a_token_limit_goes_as_simulated() {
    const LIMIT: f64 = 600_000.0;
    let (mut level, mut then) = (LIMIT, 0.0);
    let reply = move |Arrival { at, tokens, .. }| {
        (level, then) = ((level + (at - then) * LIMIT / 60.0).min(LIMIT), at);
        let fits = tokens <= level;
        level -= if fits { tokens } else { 0.0 };
        let (status, mut headers) = plain(if fits { 200 } else { 429 });
        headers.extend([
            ("x-ratelimit-limit-tokens", LIMIT.to_string()),
            ("x-ratelimit-remaining-tokens", level.floor().to_string()),
            ("x-ratelimit-reset-tokens", format!("{:.3}s", (LIMIT - level) / LIMIT * 60.0)),
        ]);
        (status, headers)
    };
    compare(&format!("token-limit --token-limit {LIMIT}"), 6, (1_000.0, 20_000.0), reply).await;
}
