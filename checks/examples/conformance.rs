//! The Rust front of the conformance table in tests/conformance: an executor around reqwest, set up as its one
//! argument says. Each line of its input is a call, and gets a line of output when that ends.

use std::sync::Arc;
use std::time::SystemTime;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use undaunted::dialect::{Generation, Rules};
use undaunted::executor::Verdict;
use undaunted::failure::Circumstance;
use undaunted::http::{BoxError, StatusError, error_for_status};
use undaunted::ledger::Write;
use undaunted::store::Store;
use undaunted::{Attempt, Effect, Executor, Plan, Policy, Settings};

#[derive(Deserialize)]
struct Row {
    call: String,
    policy: Settings,
    urls: Vec<String>,
    store: String,
    name: Option<String>,
    key: Option<String>,
    verify: Option<String>,
    retry_on: Option<bool>,
    #[serde(default)]
    rules: Rules,
    #[serde(default)]
    deduplicated: bool,
}

struct Front {
    row: Row,
    executor: Executor,
    client: reqwest::Client,
}

impl Front {
    fn new(row: Row) -> Result<Self, BoxError> {
        let preset = if row.call == "model" { Policy::model() } else { Policy::tool() };
        let plan = Plan::over(row.name.as_deref().unwrap_or("row"), preset.with(&row.policy)?, row.urls.clone());
        let plan = if row.call == "write" { plan.with_effect(Effect::SingleRequestWrite) } else { plan };
        let executor = Executor::from(if row.deduplicated { plan.deduplicated() } else { plan });
        let executor = executor.store(Store::open(&row.store)?).rules(row.rules.clone());
        Ok(Self { row, executor, client: reqwest::Client::builder().no_proxy().build()? })
    }

    async fn call(self: Arc<Self>, amount: Value) -> Result<String, undaunted::Error<BoxError>> {
        let row = &self.row;
        let mut call = self.executor.call();
        if let Some(retries) = row.retry_on {
            call = call.when(move |_| retries);
        }
        let attempt = |attempt| self.clone().attempt(attempt);
        if row.call != "write" {
            return call.run(attempt).await;
        }
        let write = Write::new("row", &amount);
        let call = call.write(if let Some(key) = &row.key { write.with_key(key) } else { write });
        match &row.verify {
            Some(finding) => call.verify(|_| verify(finding)).run(attempt).await,
            None => call.run(attempt).await,
        }
    }

    async fn attempt(self: Arc<Self>, attempt: Attempt) -> Result<String, BoxError> {
        let is_model = self.row.call == "model";
        let url = format!("{}/{}", attempt.target().name(), if is_model { "chat/completions" } else { "tool" });
        let response = self.client.post(url).body("{}").send().await?;
        if !is_model {
            return Ok(error_for_status(response).await?.json::<Value>().await?["text"].to_string());
        }
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let body = match error_for_status(response).await {
            Ok(response) => response.bytes().await?,
            Err(error) => return Err(error),
        };
        match Generation::default().read(status, &headers, &body, SystemTime::now()).failure {
            Some(failure) if !failure.is(Circumstance::Answered) => Err(failure.into()),
            _ => {
                let answer: Value = serde_json::from_slice(&body)?;
                Ok(answer["choices"][0]["message"]["content"].as_str().unwrap_or_default().to_owned())
            }
        }
    }
}

async fn verify(finding: &str) -> Verdict<String> {
    match finding {
        "happened" => Verdict::Happened("verified".to_owned()),
        "did not" => Verdict::NotHappened,
        "hang" => std::future::pending().await,
        _ => Verdict::CannotTell,
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let front = Arc::new(Front::new(serde_json::from_str(&std::env::args().nth(1).ok_or("give a row as JSON")?)?)?);
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    while let Some(line) = lines.next_line().await? {
        let (front, request) = (front.clone(), line.parse::<Value>()?);
        tokio::spawn(async move {
            let (outcome, text) = match front.call(request["amount"].clone()).await {
                Ok(text) => ("answer", text),
                Err(error) => {
                    let response = error.cause().and_then(|cause| cause.downcast_ref::<StatusError>());
                    let words = response.map(|response| String::from_utf8_lossy(&response.body));
                    (if error.is_unknown() { "unknown" } else { "error" }, format!("{error} {words:?}"))
                }
            };
            println!("{}", json!({"id": request["id"], "outcome": outcome, "text": text}));
        });
    }
    Ok(())
}
