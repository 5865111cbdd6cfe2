//! An agent that books a trip, and the two ways in which its calls are made.

use std::io;
use std::time::Duration;

use serde_json::{Value, json};
use undaunted::executor::Verdict;
use undaunted::ledger::Write;
use undaunted::store::Store;
use undaunted::{Executor, Failure, Policy, Settings};

use super::services::{self, Bank};
use crate::chaos::{Chaos, FaultyServer};
use crate::http_client::HttpClient;

/// One side of the comparison: its own services, and its way of calling them.
pub(super) struct World {
    pub(super) model: FaultyServer,
    airline: FaultyServer,
    pub(super) bank: Bank,
    client: HttpClient,
    executors: Option<Executors>,
}

/// Shared by all of a side's agents, and with them the gates.
pub(super) struct Executors {
    model: Executor,
    airline: Executor,
    pay: Executor,
    look_up: Executor,
}

impl Executors {
    /// The presets, with delays cut to suit an outage of seconds.
    pub(super) fn new() -> io::Result<Self> {
        let brisk = Settings::new()
            .max_retries(10)
            .initial_delay(Duration::from_millis(200))
            .max_delay(Duration::from_secs(1))
            .cooldown(Duration::from_millis(500));
        let model = Policy::model().with(&brisk).map_err(io::Error::other)?;
        let tool = Policy::tool().with(&brisk).map_err(io::Error::other)?;
        Ok(Self {
            model: Executor::new("model", model),
            airline: Executor::new("airline", tool.clone()),
            pay: Executor::new("pay", tool.clone()).store(Store::memory()),
            look_up: Executor::new("look_up", tool),
        })
    }
}

impl World {
    /// Without `executors`, calls get only [`retry_blindly`].
    pub(super) async fn new(executors: Option<Executors>, seed: u64) -> io::Result<Self> {
        let chaos = |mix: &str| mix.parse().map(|mix| Chaos::new(mix, seed)).map_err(io::Error::other);
        Ok(Self {
            model: services::model(chaos("503=0.08,cut=0.04")?).await?,
            airline: services::airline(chaos("503=0.1")?).await?,
            bank: Bank::open(chaos("cut=0.25")?).await?,
            client: HttpClient::direct(),
            executors,
        })
    }

    /// The agent's loop: ask the model, run the tool that it names, and again. `None` if a call fails for good.
    pub(super) async fn book_trip(&self, customer: u64) -> Option<()> {
        let mut messages = vec![json!({ "role": "user", "content": "Book my trip." })];
        loop {
            let mut reply = self.read(|all| &all.model, &self.model, json!({ "messages": messages })).await?;
            let message = reply["choices"][0]["message"].take();
            let call = message["tool_calls"][0].clone();
            let result = match call["function"]["name"].as_str() {
                None => return Some(()),
                Some("pay") => self.pay(customer).await?,
                Some(tool) => self.read(|all| &all.airline, &self.airline, json!({ "tool": tool })).await?,
            };
            let result = json!({ "role": "tool", "tool_call_id": call["id"], "content": result.to_string() });
            messages.extend([message, result]);
        }
    }

    async fn read(&self, executor: fn(&Executors) -> &Executor, server: &FaultyServer, body: Value) -> Option<Value> {
        let post = || services::post(self.client.clone(), server.url(), body.clone());
        match &self.executors {
            Some(executors) => executor(executors).run(|_| post()).await.ok(),
            None => retry_blindly(post).await,
        }
    }

    async fn pay(&self, customer: u64) -> Option<Value> {
        let body = json!({ "charge": customer });
        let post = || services::post(self.client.clone(), self.bank.server.url(), body.clone());
        let Some(executors) = &self.executors else { return retry_blindly(post).await };
        let ask_the_bank = |_key| async move {
            match self.read(|all| &all.look_up, &self.bank.server, json!({ "look_up": customer })).await {
                Some(receipt) if receipt["paid"] == true => Verdict::Happened(receipt),
                Some(_) => Verdict::NotHappened,
                None => Verdict::CannotTell,
            }
        };
        executors.pay.write(Write::new("pay", &body)).verify(ask_the_bank).run(|_| post()).await.ok()
    }
}

/// What is being compared against: the two retries of any error that the providers' SDKs make by default.
async fn retry_blindly<F: Future<Output = Result<Value, Failure>>>(send: impl Fn() -> F) -> Option<Value> {
    for backoff in [500, 1000].map(Duration::from_millis) {
        match send().await {
            Ok(value) => return Some(value),
            Err(failure) => tokio::time::sleep(failure.wait_hint.unwrap_or(backoff)).await,
        }
    }
    send().await.ok()
}
