//! How a command talks to a running proxy.

use std::time::Duration;

use http::header::CONTENT_TYPE;
use http::{HeaderValue, Request};
use http_body_util::{BodyExt, Full, Limited};
use miette::{IntoDiagnostic, bail, ensure, miette};
use serde::de::DeserializeOwned;
use serde_json::Value;
use undaunted::text::printable;
use url::Url;

use crate::config::base_url;
use crate::http_client::HttpClient;
use crate::proxy::guard;

pub(super) const USUAL_PROXY: &str = "http://127.0.0.1:8642";
const PATIENCE: Duration = Duration::from_secs(10);
const LARGEST_ANSWER: usize = 64 << 20;

pub(super) struct Remote(Url);

impl Remote {
    /// From the value of `--proxy`.
    pub(super) fn at(url: &str) -> miette::Result<Self> {
        base_url(url).map(Self).map_err(|cause| miette!("--proxy: {cause}"))
    }

    pub(super) fn origin(&self) -> String {
        self.0.origin().ascii_serialization()
    }

    /// Gets `path`, or posts `order` to it, with the token in `UNDAUNTED_TOKEN` if there is one.
    pub(super) fn ask<T: DeserializeOwned>(&self, path: &str, order: Option<&Value>) -> miette::Result<T> {
        let url = format!("{}{path}", self.0.as_str().trim_end_matches('/'));
        let request = match order {
            Some(order) => Request::post(url).header(CONTENT_TYPE, "application/json").body(order.to_string().into()),
            None => Request::get(url).body(Full::default()),
        };
        let mut request = request.into_diagnostic()?;
        if let Ok(token) = std::env::var("UNDAUNTED_TOKEN") {
            let token =
                HeaderValue::try_from(token.trim()).map_err(|_| miette!("UNDAUNTED_TOKEN cannot go in a header"))?;
            request.headers_mut().insert(guard::TOKEN, token);
        }
        let exchange = async {
            let response = HttpClient::direct().send(request).await.map_err(|error| {
                miette!(help = "start `undaunted serve`, or give its address as --proxy URL", "{error}")
            })?;
            let status = response.status();
            ensure!(status != 401, "it needs its token: put that in UNDAUNTED_TOKEN");
            let body = Limited::new(response.into_body(), LARGEST_ANSWER).collect().await;
            let body = body.map_err(|error| miette!("{error}"))?.to_bytes();
            if !status.is_success() {
                let problem: Value = serde_json::from_slice(&body).unwrap_or_default();
                match problem["error"]["message"].as_str().and_then(|it| it.strip_prefix("undaunted: ")) {
                    Some(message) if order.is_some() => bail!("{}", printable(message)),
                    _ => bail!("it answered {status}"),
                }
            }
            serde_json::from_slice(&body).map_err(|_| miette!("its answer is not that of an Undaunted proxy"))
        };
        super::process::local_runtime()?
            .block_on(async { tokio::time::timeout(PATIENCE, exchange).await })
            .map_err(|_| miette!("it did not answer in time"))?
    }
}
