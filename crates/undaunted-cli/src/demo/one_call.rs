//! The first part: one call meets each kind of fault in turn.

use std::io;
use std::time::Duration;

use serde_json::json;
use undaunted::policy::Jitter;
use undaunted::recovery::Retry;
use undaunted::{Executor, Policy, Settings};

use super::services;
use super::terminal::{BAD, GOOD, paint, say};
use crate::chaos::{Chaos, Fault, Mix};
use crate::http_client::HttpClient;

const TARGETS: [&str; 2] = ["primary", "fallback"];

pub(super) async fn show() -> io::Result<()> {
    let healthy = || services::model(Chaos::new(Mix::default(), 0));
    let providers = [healthy().await?, healthy().await?];
    providers[0].chaos().queue([
        Fault::Unavailable,
        Fault::RateLimit { retry_after: Duration::from_secs(1) },
        Fault::Cut,
        Fault::Hang { length: Duration::from_secs(60) },
    ]);

    let settings = Settings::new()
        .max_retries(3)
        .initial_delay(Duration::from_millis(200))
        .jitter(Jitter::None)
        .timeout(Duration::from_millis(1500));
    let executor = Executor::new("chat", Policy::model().with(&settings).map_err(io::Error::other)?).targets(TARGETS);

    let (client, request) = (HttpClient::direct(), json!({ "messages": [] }));
    let mut ending = String::new();
    executor
        .call()
        // A closed output ends the demo at its next line.
        .on_retry(|retry| drop(say(failed(retry))))
        .on_report(|report| {
            let (count, target) = (report.attempt_count(), report.target.as_deref().unwrap_or_default());
            let (seconds, answered) = (report.latency.as_secs_f64(), paint(GOOD, "200 ok"));
            ending = format!(
                "   attempt {count}  {target:8}  {answered}\n\n   \
                 The caller saw one good answer, after {count} attempts and {seconds:.1} s."
            );
        })
        .run(|attempt| services::post(client.clone(), providers[attempt.target_index()].url(), request.clone()))
        .await
        .map_err(io::Error::other)?;
    say(ending)
}

fn failed(retry: &Retry) -> String {
    let Retry { attempt, target, failure, next_target, wait, .. } = retry;
    let what = match failure.status {
        Some(200) => "200, but cut short".to_owned(),
        Some(status) => format!("{status} {}", failure.kind),
        None => failure.kind.to_string(),
    };
    let seconds = wait.as_secs_f64();
    let next = match failure.wait_hint {
        _ if next_target != target => format!("out of retries, so try the {next_target}"),
        Some(_) => format!("wait {seconds:.1} s, as the provider asks"),
        None => format!("back off for {seconds:.1} s"),
    };
    format!("   attempt {attempt}  {target:8}  {}  {next}", paint(BAD, format!("{what:18}")))
}
