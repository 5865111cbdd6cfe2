//! A tool call over real HTTP that retries, times out, falls back and prints its report.
//!
//! Both weather services run in this process, so it needs no key or network.

use std::convert::Infallible;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use undaunted::http::{BoxError, error_for_status};
use undaunted::{Executor, Policy, Settings};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let (primary, backup) = (start(ailing).await?, start(healthy).await?);
    let client = reqwest::Client::builder().no_proxy().build()?;

    let policy = Policy::tool().with(&Settings::new().max_retries(2).timeout(Duration::from_secs(1)))?;
    let weather = Executor::new("weather", policy).targets([primary, backup]).on_report(|report| println!("{report}"));

    let forecast = weather
        .run(|attempt| {
            let request = client.get(format!("{}/oslo", attempt.target().name()));
            async { Ok::<_, BoxError>(error_for_status(request.send().await?).await?.text().await?) }
        })
        .await?;
    println!("{forecast}");
    Ok(())
}

/// Is overloaded, then hangs, then is overloaded again.
async fn ailing() -> (StatusCode, &'static str) {
    static REQUESTS: AtomicU32 = AtomicU32::new(0);
    if REQUESTS.fetch_add(1, Ordering::Relaxed) == 1 {
        std::future::pending::<()>().await;
    }
    (StatusCode::SERVICE_UNAVAILABLE, "")
}

async fn healthy() -> (StatusCode, &'static str) {
    (StatusCode::OK, "Oslo: -4 °C, light snow")
}

/// Serves `answer` on loopback, and returns the URL.
async fn start<F>(answer: fn() -> F) -> std::io::Result<String>
where
    F: Future<Output = (StatusCode, &'static str)> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    let service = service_fn(move |_| async move {
        let (status, text) = answer().await;
        let mut response = Response::new(text.to_owned());
        *response.status_mut() = status;
        Ok::<_, Infallible>(response)
    });
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
        }
    });
    Ok(url)
}
