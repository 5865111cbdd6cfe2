//! Carries the exporter's requests to the collector, and says when they stop getting there.

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full, Limited};
use opentelemetry_http::HttpError;
use tokio::runtime::{Builder, Runtime};

use super::settings::exporter_setting;
use crate::http_client::HttpClient;

const USUAL_TIMEOUT: Duration = Duration::from_secs(10);
const LARGEST_ANSWER: usize = 1 << 20;

pub(super) struct Collector {
    /// Its own, so that it takes no turn from a call, and still works while the command's runtime shuts down.
    runtime: Runtime,
    client: HttpClient,
    timeout: Duration,
    is_failing: AtomicBool,
}

impl Collector {
    pub(super) fn new() -> std::io::Result<Self> {
        let timeout = exporter_setting("TIMEOUT").and_then(|millis| millis.parse().ok()).filter(|millis| *millis > 0);
        Ok(Self {
            runtime: Builder::new_multi_thread()
                .worker_threads(1)
                .thread_name("undaunted-otlp")
                .enable_all()
                .build()?,
            client: HttpClient::from_env(),
            timeout: timeout.map_or(USUAL_TIMEOUT, Duration::from_millis),
            is_failing: AtomicBool::new(false),
        })
    }

    /// Logs once when exports begin to fail, and once when they work again.
    fn note(&self, fault: Option<String>) {
        match (self.is_failing.swap(fault.is_some(), Ordering::Relaxed), fault) {
            (false, Some(error)) => tracing::warn!(%error, "traces are not reaching the collector; calls carry on"),
            (true, None) => tracing::info!("traces are reaching the collector again"),
            _ => {}
        }
    }
}

#[async_trait::async_trait]
impl opentelemetry_http::HttpClient for Collector {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let (client, timeout) = (self.client.clone(), self.timeout);
        let exchange = async move {
            let (head, body) = client.send(request.map(Full::new)).await?.into_parts();
            Ok::<_, HttpError>(Response::from_parts(
                head,
                Limited::new(body, LARGEST_ANSWER).collect().await?.to_bytes(),
            ))
        };
        let sending = self.runtime.spawn(async move { tokio::time::timeout(timeout, exchange).await });
        let answer = sending.await?.unwrap_or_else(|_| Err("it did not answer in time".into()));
        self.note(match &answer {
            Ok(response) if response.status().is_success() => None,
            Ok(response) => Some(format!("it answered {}", response.status())),
            Err(error) => Some(error.to_string()),
        });
        answer
    }
}

impl fmt::Debug for Collector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Collector").finish_non_exhaustive()
    }
}
