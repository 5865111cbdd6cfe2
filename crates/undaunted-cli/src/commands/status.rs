//! `undaunted status`.

use std::time::Duration;

use http::{HeaderValue, Request};
use http_body_util::{BodyExt, Full, Limited};
use miette::{IntoDiagnostic, WrapErr, ensure, miette};
use url::Url;

use super::store::StoreArg;
use crate::config::base_url;
use crate::http_client::HttpClient;
use crate::proxy::guard;
use crate::status::Status;

const PATIENCE: Duration = Duration::from_secs(10);
const LARGEST_ANSWER: usize = 64 << 20;

#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Ask a running proxy, sending the token in UNDAUNTED_TOKEN if there is one
    #[arg(long, value_name = "URL", num_args = 0..=1, default_missing_value = "http://127.0.0.1:8642", conflicts_with = "store")]
    proxy: Option<String>,
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArg,
}

impl Args {
    pub(crate) fn run(self) -> miette::Result<u8> {
        let status = match &self.proxy {
            Some(url) => {
                let url = base_url(url).map_err(|cause| miette!("--proxy: {cause}"))?;
                ask(&url)
                    .wrap_err_with(|| format!("cannot get the status of {}", url.origin().ascii_serialization()))?
            }
            None => {
                let store = self.store.open_existing()?;
                for warning in store.warnings().into_diagnostic()? {
                    eprintln!("warning: {warning}");
                }
                Status::of(&store.gates(), &store)
            }
        };
        super::print(&if self.json {
            serde_json::to_string_pretty(&status).into_diagnostic()?
        } else {
            status.to_string()
        })?;
        Ok(status.ledger.store_error.is_some().into())
    }
}

fn ask(proxy: &Url) -> miette::Result<Status> {
    let url = format!("{}/status", proxy.as_str().trim_end_matches('/'));
    let mut request = Request::get(url).body(Full::default()).into_diagnostic()?;
    if let Ok(token) = std::env::var("UNDAUNTED_TOKEN") {
        let token =
            HeaderValue::try_from(token.trim()).map_err(|_| miette!("UNDAUNTED_TOKEN cannot go in a header"))?;
        request.headers_mut().insert(guard::TOKEN, token);
    }
    let exchange = async {
        let response = HttpClient::direct().send(request).await.map_err(|error| miette!("{error}"))?;
        ensure!(response.status() != 401, "it needs its token: put that in UNDAUNTED_TOKEN");
        ensure!(response.status().is_success(), "it answered {}", response.status());
        let body =
            Limited::new(response.into_body(), LARGEST_ANSWER).collect().await.map_err(|error| miette!("{error}"))?;
        serde_json::from_slice(&body.to_bytes()).map_err(|_| miette!("its answer is not that of an Undaunted proxy"))
    };
    let runtime = super::process::local_runtime()?;
    runtime
        .block_on(async { tokio::time::timeout(PATIENCE, exchange).await })
        .map_err(|_| miette!("it did not answer in time"))?
}
