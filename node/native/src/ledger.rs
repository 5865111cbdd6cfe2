//! Stores. Whatever waits for one does so on Node's thread pool.

use std::sync::LazyLock;

use napi::bindgen_prelude::AsyncTask;
use napi::{Env, Result, Task};
use napi_derive::napi;
use serde_json::{Value, json};
use undaunted::store;
use undaunted_bridge::ledger::{self, LedgerError};

use crate::convert::{invalid, parse};

/// One for the process, so that its worker threads share it.
static IN_MEMORY: LazyLock<store::Store> = LazyLock::new(store::Store::memory);

/// Where a ledger is kept. Nothing is created or contacted until it is needed.
#[napi]
pub struct Store {
    pub(crate) inner: store::Store,
}

#[napi]
impl Store {
    /// The store at `location`, or the user's own.
    #[napi(constructor)]
    pub fn new(location: Option<String>) -> Result<Self> {
        let inner = match location.as_deref() {
            None => store::Store::default(),
            Some(":memory:") => IN_MEMORY.clone(),
            Some(location) => store::Store::lazy(location).map_err(invalid)?,
        };
        Ok(Self { inner })
    }

    /// A new ledger in memory, which nothing else shares.
    #[napi(factory)]
    pub fn empty() -> Self {
        Self { inner: store::Store::memory() }
    }

    /// The writes in doubt.
    #[napi]
    pub fn pending(&self) -> AsyncTask<StoreJob> {
        self.job(ledger::pending)
    }

    /// Settles or reopens a write.
    #[napi]
    pub fn settle(&self, settlement: String) -> Result<AsyncTask<StoreJob>> {
        let settlement = parse(&settlement)?;
        Ok(self.job(|store| ledger::settle(store, settlement)))
    }

    /// Hears what a fleet knows of its gates, for which their first use would otherwise block.
    #[napi]
    pub fn join_fleet(&self) -> AsyncTask<StoreJob> {
        self.job(|store| {
            store.gates();
            Ok(Value::Null)
        })
    }

    /// Blocks until all that is being recorded in the background has been.
    #[napi]
    pub fn flush(&self) {
        self.inner.flush();
    }

    fn job(&self, work: impl FnOnce(&store::Store) -> Answer + Send + 'static) -> AsyncTask<StoreJob> {
        let store = self.inner.clone();
        AsyncTask::new(StoreJob(Some(Box::new(move || work(&store)))))
    }
}

type Answer = std::result::Result<Value, LedgerError>;

/// Gives JSON with the `value`, or with the `reason` and `message` from which JavaScript makes an error of its own.
pub struct StoreJob(Option<Box<dyn FnOnce() -> Answer + Send>>);

impl Task for StoreJob {
    type Output = Value;
    type JsValue = String;

    fn compute(&mut self) -> Result<Value> {
        Ok(match self.0.take().ok_or_else(|| invalid("the job has already run"))?() {
            Ok(value) => json!({"value": value}),
            Err(error) => json!({"reason": error.reason, "message": error.message}),
        })
    }

    fn resolve(&mut self, _: Env, answer: Value) -> Result<String> {
        Ok(answer.to_string())
    }
}
