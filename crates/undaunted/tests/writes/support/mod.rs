//! A bank that counts its charges, and a ledger of each kind.

pub(crate) mod redis;

use std::future::Future;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use serde_json::json;
use tempfile::TempDir;
use tokio::sync::watch;
use undaunted::ledger::{Refusal, Write};
use undaunted::store::Store;
use undaunted::{Attempt, Error, Executor, Failure, Kind, Plan, Policy};

use self::redis::{DURABLE, RedisServer};

/// Runs each `async fn(Ledger)` as a test on memory, SQLite and Redis.
macro_rules! in_every_store {
    ($(async fn $test:ident($ledger:ident: Ledger) $body:block)*) => {$(
        mod $test {
            use super::*;

            async fn test($ledger: Ledger) $body

            #[tokio::test]
            async fn in_memory() {
                test(Ledger::memory()).await;
            }

            #[tokio::test]
            async fn in_sqlite() {
                test(Ledger::sqlite()).await;
            }

            #[tokio::test]
            async fn in_redis() {
                if let Some(ledger) = Ledger::redis() {
                    test(ledger).await;
                }
            }
        }
    )*};
}

pub(crate) struct Ledger {
    pub(crate) store: Store,
    /// What `Store::open` takes; empty for memory.
    pub(crate) location: String,
    _directory: Option<TempDir>,
    pub(crate) server: Option<RedisServer>,
}

impl Ledger {
    pub(crate) fn memory() -> Self {
        Self { store: Store::memory(), location: String::new(), _directory: None, server: None }
    }

    pub(crate) fn sqlite() -> Self {
        let directory = TempDir::new().unwrap();
        let location = directory.path().join("ledger.db").to_str().unwrap().to_owned();
        Self { store: Store::open(&location).unwrap(), location, _directory: Some(directory), server: None }
    }

    pub(crate) fn redis() -> Option<Self> {
        let server = RedisServer::start(DURABLE)?;
        let location = server.url();
        Some(Self { store: Store::open(&location).unwrap(), location, _directory: None, server: Some(server) })
    }

    /// The same ledger as another process has it, with its own connection and its own leases.
    pub(crate) fn elsewhere(&self) -> Store {
        if self.location.is_empty() { self.store.clone() } else { Store::open(&self.location).unwrap() }
    }

    pub(crate) fn executor(&self) -> Executor {
        self.following(plan(""))
    }

    /// One whose attempts time out at once.
    pub(crate) fn impatient(&self) -> Executor {
        self.following(plan("timeout = '1ms'"))
    }

    pub(crate) fn following(&self, plan: Plan) -> Executor {
        Executor::from(plan).store(self.store.clone())
    }
}

/// Two quick retries, and any further settings.
pub(crate) fn plan(settings: &str) -> Plan {
    let settings = toml::from_str(&format!("max_retries = 2\ninitial_delay = '1ms'\n{settings}")).unwrap();
    Plan::new("charge", Policy::tool().with(&settings).unwrap())
}

pub(crate) fn derived() -> Write {
    Write::new("charge", &json!({"order": 42, "cents": 1999}))
}

pub(crate) fn keyed() -> Write {
    derived().with_key("order-42")
}

pub(crate) type Charge = Result<String, Failure>;
pub(crate) type Answer = Result<String, Error<Failure>>;

#[derive(Clone, Default)]
pub(crate) struct Bank {
    /// The target and the key of each charge.
    charges: Arc<Mutex<Vec<(String, String)>>>,
    charged: watch::Sender<bool>,
    released: watch::Sender<bool>,
}

impl Bank {
    pub(crate) fn charge(&self, attempt: &Attempt) -> String {
        let mut charges = self.charges.lock().unwrap();
        charges.push((attempt.target().name().to_owned(), attempt.key().unwrap().to_owned()));
        self.charged.send_replace(true);
        format!("receipt {}", charges.len())
    }

    pub(crate) fn charges(&self) -> Vec<(String, String)> {
        self.charges.lock().unwrap().clone()
    }

    pub(crate) fn count(&self) -> usize {
        self.charges().len()
    }

    /// Charges, and then answers as told, once `release` has been called if `is_slow`.
    pub(crate) fn operation(
        &self,
        is_slow: bool,
        answer: fn(String) -> Charge,
    ) -> impl FnMut(Attempt) -> BoxFuture<'static, Charge> + Send + use<> {
        let bank = self.clone();
        move |attempt| {
            let (receipt, mut released) = (bank.charge(&attempt), bank.released.subscribe());
            Box::pin(async move {
                released.wait_for(|released| *released || !is_slow).await.unwrap();
                answer(receipt)
            })
        }
    }

    pub(crate) async fn pay(&self, executor: &Executor, write: Write) -> Answer {
        executor.write(write).run(self.operation(false, Ok)).await
    }

    pub(crate) async fn pay_slowly(&self, executor: &Executor, write: Write) -> Answer {
        executor.write(write).run(self.operation(true, Ok)).await
    }

    pub(crate) async fn lose_reply(&self, executor: &Executor, write: Write) -> Error<Failure> {
        executor.write(write).run(self.operation(false, lost)).await.unwrap_err()
    }

    pub(crate) async fn first_charge(&self) {
        self.charged.subscribe().wait_for(|charged| *charged).await.unwrap();
    }

    pub(crate) fn release(&self) {
        self.released.send_replace(true);
    }

    /// Lets a call find the slow charge still running, and then lets that finish.
    pub(crate) async fn release_during<T>(&self, store: &Store, call: impl Future<Output = T>) -> T {
        let release = async {
            store.flush();
            self.release();
        };
        tokio::join!(biased; call, release).0
    }
}

/// The id of the write that this error says is unknown.
pub(crate) fn id(error: &Error<Failure>) -> String {
    error.refusal().and_then(Refusal::unknown).unwrap().id.clone()
}

pub(crate) fn lost(_receipt: String) -> Charge {
    Err(Kind::Network.into())
}
