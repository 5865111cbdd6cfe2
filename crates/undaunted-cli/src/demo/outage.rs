//! `demo --ui`: agents call a real proxy through an outage, again and again, while its status page shows it.

use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;
use std::time::Duration;

use bytes::Bytes;
use http::Request;
use http_body_util::Full;
use serde_json::json;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use undaunted::store::Store;

use super::services::{self, Bank};
use super::terminal::{BOLD, DIM, paint, say};
use crate::chaos::{Chaos, Fault, FaultyServer, Mix};
use crate::config::Config;
use crate::http_client::HttpClient;
use crate::proxy::{Mount, Options, Proxy, listen};

const AGENTS: u64 = 8;
/// How long an agent thinks between two calls, in milliseconds.
const THINKING: std::ops::Range<u64> = 400..1600;
const BETWEEN_PAYMENTS: Duration = Duration::from_millis(1500);

struct Stage {
    primary: FaultyServer,
    fallback: FaultyServer,
    bank: Bank,
    client: HttpClient,
    proxy_url: String,
}

/// Plays until it is dropped, or until its output is closed.
pub(crate) async fn play(seed: u64) -> io::Result<Infallible> {
    let calm = || Chaos::new(Mix::default(), seed);
    let listener = listen((Ipv4Addr::LOCALHOST, 0).into())?;
    let stage = Stage {
        primary: services::model(calm()).await?,
        fallback: services::model(calm()).await?,
        bank: Bank::open(calm()).await?,
        client: HttpClient::direct(),
        proxy_url: format!("http://{}", listener.local_addr()?),
    };
    // In memory, so that the demo's writes never turn up in the user's own ledger.
    let options = Options { store: Store::memory(), ..Options::new(stage.config()?, HttpClient::direct()) };
    let proxy = Proxy::new(options).map_err(|error| io::Error::other(error.to_string()))?;
    tokio::spawn(proxy.serve(listener, Mount::All, CancellationToken::new()));

    say(format!("Status page: {}", paint(BOLD, format!("{}/", stage.proxy_url))))?;
    say(format!(
        "{AGENTS} agents are calling built-in providers through the proxy. No key, no network. Ctrl-C ends it.\n"
    ))?;
    let agents = futures_util::future::join_all((0..AGENTS).map(|agent| stage.work(seed.wrapping_add(agent))));
    tokio::select! {
        _ = agents => unreachable!("agents never stop"),
        never = stage.take_payments() => match never {},
        ended = stage.direct() => ended,
    }
}

impl Stage {
    fn config(&self) -> io::Result<Config> {
        let (primary, fallback, bank) = (self.primary.url(), self.fallback.url(), self.bank.server.url());
        let text = format!(
            r#"
            [routes.openai]
            policy = {{ hedge_after = "1s", cooldown = "3s" }}
            targets = [{{ name = "primary", url = "{primary}" }}, {{ name = "backup", url = "{fallback}" }}]

            [routes.payments]
            dialect = "http"
            targets = [{{ name = "bank", url = "{bank}" }}]
            "#
        );
        let mut config = Config::from_text(text).map_err(io::Error::other)?;
        // The default routes lead to real providers.
        config.routes.retain(|route| ["openai", "payments"].contains(&&*route.name));
        Ok(config)
    }

    async fn work(&self, seed: u64) -> Infallible {
        let (url, mut random) = (format!("{}/openai/chat/completions", self.proxy_url), fastrand::Rng::with_seed(seed));
        loop {
            sleep(Duration::from_millis(random.u64(THINKING))).await;
            // The page shows how it ended.
            let _ = services::post(self.client.clone(), url.clone(), json!({ "model": "travel-planner" })).await;
        }
    }

    async fn direct(&self) -> io::Result<Infallible> {
        let seconds = Duration::from_secs;
        let (primary, fallback) = (self.primary.chaos(), self.fallback.chaos());
        loop {
            scene("All is well.", 5).await?;
            primary.queue([Fault::Unavailable, Fault::Cut, Fault::Hang { length: seconds(30) }]);
            scene("The primary stumbles: an error, an answer cut short, a hang. Retries and a hedge hide it.", 5)
                .await?;
            self.bank.server.chaos().queue([Fault::Cut]);
            scene("A payment's answer is lost. It is not sent again, and waits on the page for your decision.", 3)
                .await?;
            primary.queue([Fault::Outage { length: seconds(27) }]);
            scene("The primary goes down. Its gate opens, and calls go to the fallback.", 14).await?;
            fallback.queue([Fault::Outage { length: seconds(13) }]);
            scene("The fallback goes down too. Callers wait in line, where they would have failed.", 13).await?;
            scene("Both are back, and the line drains. Try taking the primary out of service.", 40).await?;
        }
    }

    async fn take_payments(&self) -> Infallible {
        let mut customer = 0_u64;
        loop {
            sleep(BETWEEN_PAYMENTS).await;
            customer += 1;
            let request = Request::post(format!("{}/payments/charges", self.proxy_url))
                .header("content-type", "application/json")
                .header("idempotency-key", format!("trip-{customer}"))
                .body(Full::new(Bytes::from(json!({ "charge": customer, "euros": 240 }).to_string())));
            let _ = self.client.send(request.expect("the URL is our own")).await;
        }
    }
}

async fn scene(what: &str, seconds: u64) -> io::Result<()> {
    say(format!("{}  {what}", paint(DIM, format!("for {seconds:>2} s"))))?;
    sleep(Duration::from_secs(seconds)).await;
    Ok(())
}
